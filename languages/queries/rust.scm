;;; imports

; The last part of a path may be a module itself.
(use_declaration argument: (scoped_identifier path: (_) @module name: (_) @name @import @module) @import)
(use_list (scoped_identifier path: (_) @module name: (_) @name @import @module) @import)
(use_as_clause path: (scoped_identifier path: (_) @module name: (_) @name @import @module) @import)

(scoped_use_list path: (_) @module) @import
(use_list [(identifier) @name @import @module (use_as_clause path: (identifier) @name @import @module)])
(use_wildcard (_) @module) @import

(mod_item name: (_) @module !body) @import

;;; definitions

[
  (function_item name: (_) @name)
  (function_signature_item name: (_) @name)
  (struct_item name: (_) @name)
  (enum_item name: (_) @name)
  (union_item name: (_) @name)
  (trait_item name: (_) @name)
  (type_item name: (_) @name)
  (const_item name: (_) @name)
  (static_item name: (_) @name)
  (macro_definition name: (_) @name)
] @definition

(impl_item) @definition
(impl_item
  type: [
    (type_identifier) @name
    (scoped_type_identifier name: (_) @name)
    (generic_type type: [(type_identifier) @name (scoped_type_identifier name: (_) @name)])
    (reference_type type: [(type_identifier) @name (generic_type type: (type_identifier) @name)])
  ])

(function_item body: (_) @scope)
(mod_item body: (_) @scope)

[(line_comment) (block_comment)] @omitted
