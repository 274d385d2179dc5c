;;; imports

((call
  !receiver
  method: (identifier) @_method
  arguments: (argument_list (string . (string_content) @module .))) @import
  (#match? @_method "^(autoload|load|require|require_relative)$"))

;;; definitions

; A module is taken for a namespace, so each thing in it is a definition of its own.
[
  (class name: [(constant) @name (scope_resolution name: (_) @name)])
  (method name: (_) @name)
  (singleton_method name: (_) @name)
  (assignment left: (constant) @name)
] @definition

(method body: (body_statement) @scope "end" @omitted)
(singleton_method body: (body_statement) @scope "end" @omitted)
(do_block body: (_) @scope "end" @omitted)

(comment) @omitted
