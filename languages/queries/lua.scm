;;; imports

((function_call name: (identifier) @_function arguments: (arguments . (string content: (_) @module) .)) @import
  (#eq? @_function "require"))

;;; definitions

(function_declaration
  name: [
    (identifier) @name
    (dot_index_expression field: (_) @name)
    (method_index_expression method: (_) @name)
  ]) @definition

; Local variables are left out, since a module's users see only what it puts in a table.
(chunk
  (assignment_statement
    (variable_list name: [(identifier) @name (dot_index_expression field: (_) @name)])) @definition)

(chunk
  (return_statement (expression_list (table_constructor (field name: (identifier) @name)))) @definition)

(function_declaration body: (_) @scope "end" @omitted)
(function_definition body: (_) @scope "end" @omitted)

(comment) @omitted
