; inherits: javascript

;;; imports

(import_require_clause source: (string (string_fragment) @module)) @import

;;; definitions

(abstract_class_declaration name: (_) @name) @definition
(interface_declaration name: (_) @name) @definition
(enum_declaration name: (_) @name) @definition
(type_alias_declaration name: (_) @name) @definition
(function_signature name: (_) @name) @definition
(internal_module name: (identifier) @name) @definition
(module name: (identifier) @name) @definition
(public_field_definition name: (_) @name) @definition
(abstract_method_signature name: (_) @name) @definition
(interface_body [(method_signature name: (_) @name) (property_signature name: (_) @name)] @definition)

(ambient_declaration) @definition
(ambient_declaration
  [
    (lexical_declaration (variable_declarator name: (identifier) @name))
    (variable_declaration (variable_declarator name: (identifier) @name))
  ])

;;; symbols

(class_body (index_signature) @open)
(required_parameter pattern: (this) @open.class)
(export_statement ["=" (ambient_declaration) (import_alias)] @open.file)
