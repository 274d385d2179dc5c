;;; imports

((call target: (identifier) @_macro (arguments . [(alias) @module (dot left: (alias) @module right: (tuple))])) @import
  (#match? @_macro "^(alias|import|require|use)$"))

(dot right: (tuple (alias) @import @module))

;;; definitions

; A module is taken for a namespace, so each public function in it is a definition of its own.
((call
  target: (identifier) @_macro
  (arguments
    .
    [
      (identifier) @name
      (call target: (identifier) @name)
      (binary_operator left: (call target: (identifier) @name) operator: "when")
    ])) @definition
  (#match? @_macro "^def(delegate|guard|macro)?$"))

((call target: (identifier) @name) @definition
  (#match? @name "^def(exception|struct)$"))

((call target: (identifier) @_macro (do_block) @scope)
  (#match? @_macro "^def(macro)?p?$"))

(comment) @omitted
