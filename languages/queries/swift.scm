;;; imports

(import_declaration (identifier . (simple_identifier) @module)) @import
(import_declaration (identifier (simple_identifier) (simple_identifier) @name .))

;;; definitions

; The grammar calls a struct, an enum, an actor and an extension a class too.
[
  (class_declaration name: [(type_identifier) @name (user_type (type_identifier) @name)])
  (protocol_declaration name: (type_identifier) @name)
  (typealias_declaration name: (type_identifier) @name)
  (function_declaration name: (simple_identifier) @name)
  (property_declaration name: (pattern bound_identifier: (_) @name))
] @definition

[(function_body) (computed_property) (willset_didset_block) (lambda_literal)] @scope

[(comment) (multiline_comment)] @omitted
