;;; imports

(include_directive filenames: (list [(word) @import @module (concatenation (word) @import @module .)]))

;;; definitions

[
  (variable_assignment name: (word) @name)
  (shell_assignment name: (word) @name)
  (define_directive name: (word) @name)
  (rule (targets (word) @name))
] @definition

[(recipe) (comment)] @omitted
