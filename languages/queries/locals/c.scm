; inherits: clike

[(struct_specifier name: (_) @reference.tag) (union_specifier name: (_) @reference.tag)]
(enum_specifier name: (_) @reference.tag)
[(struct_specifier name: (_) @definition.tag body: (_)) (union_specifier name: (_) @definition.tag body: (_))]
(enum_specifier name: (_) @definition.tag body: (_))
; A struct is no scope for the tags and the constants that are defined in it.
(field_declaration type: [(enum_specifier) @outer (struct_specifier name: (_) @outer)
  (union_specifier name: (_) @outer)])

(function_definition declarator: (_) @definition.value)
; A macro with a block, as in `locked(a) { }`, looks like the definition of `a`.
(function_definition declarator: (parenthesized_declarator (identifier) @reference.value))
(declaration
  declarator: [
    (function_declarator declarator: (identifier) @definition.value)
    (pointer_declarator declarator: (function_declarator declarator: (identifier) @definition.value))
  ]
  (#set! forward))
(compound_statement (declaration declarator: (function_declarator declarator: (identifier) @reference.value)))

(subscript_expression argument: (_) @value) @alias
(declaration
  type: (_) @type
  declarator: (init_declarator declarator: (array_declarator) value: (initializer_list (initializer_list) @instance)))
