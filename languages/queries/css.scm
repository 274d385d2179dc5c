;;; imports

(import_statement
  .
  [
    (string_value (string_content) @module)
    (call_expression (arguments [(plain_value) @module (string_value (string_content) @module)]))
  ]) @import

;;; definitions

(rule_set) @definition
[(class_name) (id_name)] @name
((property_name) @name (#match? @name "^--"))

(keyframes_statement (keyframes_name) @name (keyframe_block_list) @scope) @definition

(comment) @omitted
