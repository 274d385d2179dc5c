;;; imports

(import_spec path: (interpreted_string_literal (interpreted_string_literal_content) @module)) @import

;;; definitions

(function_declaration name: (_) @name) @definition
(method_declaration name: (_) @name) @definition
(type_declaration [(type_spec name: (_) @name) (type_alias name: (_) @name)]) @definition
(const_declaration (const_spec name: (identifier) @name)) @definition
(var_declaration) @definition
(var_spec name: (identifier) @name)
(field_declaration name: (_) @name) @definition
(method_elem name: (_) @name) @definition

(function_declaration body: (_) @scope)
(method_declaration body: (_) @scope)
(func_literal body: (_) @scope)

(comment) @omitted
