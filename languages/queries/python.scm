;;; imports

(import_statement name: [(dotted_name) @import @module (aliased_import name: (_) @import @module)])

(import_from_statement module_name: (_) @module) @import

; Each name may be a module itself.
(import_from_statement name: [(dotted_name) @name @import @module (aliased_import name: (_) @name @import @module)])

;;; definitions

(function_definition name: (_) @name body: (_) @scope) @definition
(class_definition name: (_) @name) @definition
(decorated_definition) @definition
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @definition

(module
  (expression_statement (assignment left: [(identifier) @name (pattern_list (identifier) @name)])) @definition)

(comment) @omitted
