;;; imports

(using_directive [(identifier) (qualified_name)] @module .) @import

;;; definitions

[
  (class_declaration name: (_) @name)
  (struct_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (record_declaration name: (_) @name)
  (delegate_declaration name: (_) @name)
  (method_declaration name: (_) @name)
  (property_declaration name: (_) @name)
  (field_declaration (variable_declaration (variable_declarator name: (_) @name)))
] @definition

; Every block is the body of a member, or is inside one.
(block) @scope

(comment) @omitted
