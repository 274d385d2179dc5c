;;; imports

(import_declaration (identifier) @module) @import
(import_declaration (identifier) @name .)
(namespace_selectors (identifier) @name @import @module)
(arrow_renamed_identifier name: (_) @name @import @module)
(as_renamed_identifier name: (_) @name @import @module)

;;; definitions

[
  (class_definition name: (_) @name)
  (object_definition name: (_) @name)
  (trait_definition name: (_) @name)
  (enum_definition name: (_) @name)
  (function_definition name: (_) @name)
  (type_definition name: (_) @name)
  (given_definition name: (_) @name)
  (val_definition pattern: (identifier) @name)
  (var_definition pattern: (identifier) @name)
] @definition

(function_definition body: (_) @scope)
(block) @scope

[(comment) (block_comment)] @omitted
