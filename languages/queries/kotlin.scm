;;; imports

(import (qualified_identifier) @module) @import

((import (qualified_identifier (identifier) @name .)) @_import
  (#not-match? @_import "\\*"))

;;; definitions

[
  (class_declaration name: (_) @name)
  (object_declaration name: (_) @name)
  (function_declaration name: (_) @name)
  (type_alias type: (_) @name)
  (property_declaration (variable_declaration . (identifier) @name))
] @definition

[(function_body) (block) (lambda_literal)] @scope

[(line_comment) (block_comment)] @omitted
