;;; imports

(import_declaration [(identifier) (scoped_identifier)] @module) @import

;;; definitions

[
  (class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (record_declaration name: (_) @name)
  (annotation_type_declaration name: (_) @name)
  (method_declaration name: (_) @name)
  (field_declaration declarator: (variable_declarator name: (_) @name))
  (enum_constant name: (_) @name)
] @definition

(method_declaration body: (_) @scope)
(constructor_declaration body: (_) @scope)
(compact_constructor_declaration body: (_) @scope)
(static_initializer (block) @scope)
(lambda_expression body: (block) @scope)

[(line_comment) (block_comment)] @omitted
