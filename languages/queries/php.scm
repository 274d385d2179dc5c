;;; imports

(namespace_use_declaration (namespace_name) @module) @import
(namespace_use_clause . [(name) (qualified_name)] @module) @import

; The path is the last string, as in `require __DIR__ . '/shapes.php'`.
[(require_expression) (require_once_expression) (include_expression) (include_once_expression)] @import
((string_content) @module (#match? @module "^[\\w./-]+\\.(php|inc)$"))

;;; definitions

[
  (class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (trait_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (function_definition name: (_) @name)
  (method_declaration name: (_) @name)
  (const_declaration (const_element . (name) @name))
] @definition

(function_definition body: (_) @scope)
(method_declaration body: (_) @scope)
(anonymous_function body: (_) @scope)

(comment) @omitted
