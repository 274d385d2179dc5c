; inherits: c

;;; definitions

(template_declaration) @definition

[
  (class_specifier name: [(type_identifier) @name (template_type name: (_) @name)] body: (_))
  (class_specifier name: (qualified_identifier name: (_) @name) body: (_))
  (struct_specifier name: [(template_type name: (_) @name) (qualified_identifier name: (_) @name)] body: (_))
  (alias_declaration name: (_) @name)
  (concept_definition name: (_) @name)
] @definition

(reference_declarator (identifier) @name)
(init_declarator declarator: (qualified_identifier name: (_) @name))
(function_declarator
  declarator: [(operator_name) @name (qualified_identifier name: (_) @name) (template_function name: (_) @name)])

; The grammar reads `class API Name {}` as a function with no parameters.
(function_definition declarator: (identifier) @name)

(lambda_expression body: (_) @scope)
(template_parameter_list) @scope.shown
