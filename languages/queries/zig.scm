;;; imports

((builtin_function (builtin_identifier) @_function (arguments (string (string_content) @module))) @import
  (#eq? @_function "@import"))

;;; definitions

; Other files see only what is public.
(source_file
  [
    (function_declaration "pub" name: (_) @name)
    (variable_declaration "pub" . (identifier) @name)
    (container_field name: (identifier) @name)
  ] @definition)

(function_declaration body: (_) @scope)

[(comment) (test_declaration)] @omitted
