; A tag in lower case is an HTML element.
([(jsx_opening_element name: (identifier) @reference.value) (jsx_self_closing_element name: (identifier) @reference.value)]
  (#set! capitalised))
((jsx_opening_element name: (identifier) @ignore) (#match? @ignore "^[a-z]"))
((jsx_closing_element name: (identifier) @ignore) (#match? @ignore "^[a-z]"))
((jsx_self_closing_element name: (identifier) @ignore) (#match? @ignore "^[a-z]"))
(jsx_namespace_name (_) @ignore)
