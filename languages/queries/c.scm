;;; imports

(preproc_include path: (string_literal (string_content) @module)) @import

;;; definitions

[(function_definition) (declaration) (type_definition)] @definition

; A name may be at any depth, as in `char *(*handlers[4])(int)`.
(declaration declarator: (identifier) @name)
(type_definition declarator: [(type_identifier) (primitive_type)] @name)
(init_declarator declarator: (identifier) @name)
(function_declarator declarator: [(identifier) (type_identifier)] @name)
(pointer_declarator declarator: [(identifier) (type_identifier)] @name)
(array_declarator declarator: [(identifier) (type_identifier)] @name)
(parenthesized_declarator [(identifier) (type_identifier)] @name)

[
  (struct_specifier name: (type_identifier) @name body: (_))
  (union_specifier name: (type_identifier) @name body: (_))
  (enum_specifier name: (type_identifier) @name body: (_))
  (preproc_def name: (_) @name value: (_))
  (preproc_function_def name: (_) @name)
] @definition

(enum_specifier !name body: (enumerator_list (enumerator name: (_) @name))) @definition

(function_definition body: (_) @scope)
[(parameter_list) (field_declaration_list)] @scope.shown

(comment) @omitted
