;;; imports

; In `source "$DIR/lib.sh"`, the variable is taken for the script's folder or one above it.
((command
  name: (command_name) @_command
  .
  argument: [
    (word) @module
    (raw_string) @module
    (string (string_content) @module .)
    (concatenation (word) @module .)
  ]) @import
  (#match? @_command "^(source|\\.)$"))

;;; definitions

(function_definition name: (_) @name body: (_) @scope) @definition

(program
  [
    (variable_assignment name: (variable_name) @name)
    (declaration_command (variable_assignment name: (variable_name) @name))
  ] @definition)

(comment) @omitted
