; A name in an expression may be a value or a type. Methods are values.
(identifier) @reference.value.type
[(_ type: (identifier) @reference.type) (_ returns: (identifier) @reference.type)]
[(type_argument_list (identifier) @reference.type) (base_list (identifier) @reference.type)]
[(as_expression right: (identifier) @reference.type) (explicit_interface_specifier (identifier) @reference.type)]
[(_ type: (generic_name (identifier) @reference.type)) (qualified_name qualifier: (identifier) @reference.type)]
[(type_parameter_constraints_clause (identifier) @reference.type) (attribute name: (identifier) @reference.type)]
[(constructor_declaration name: (_) @reference.type) (destructor_declaration name: (_) @reference.type)]

[(method_declaration name: (_) @name @outer) (local_function_statement name: (_) @name @outer)]
  @function @scope.function
[(method_declaration returns: (_) @type) (local_function_statement type: (_) @type)] @function
(constructor_declaration) @function @scope.function @constructor
(delegate_declaration name: (_) @outer) @scope
[
  (lambda_expression) (anonymous_method_expression) (operator_declaration) (conversion_operator_declaration)
  (indexer_declaration) (destructor_declaration)
] @function @scope.function
((_ (modifier) @_modifier) @async (#eq? @_modifier "async"))
[(await_expression) (foreach_statement "await") (using_statement "await") (local_declaration_statement "await")] @await
; An `if` is no scope, so its condition's variables live on after it.
[
  (block) (for_statement) (foreach_statement) (while_statement) (do_statement) (using_statement) (fixed_statement)
  (catch_clause) (switch_body) (switch_expression_arm) (query_expression) (arrow_expression_clause)
] @scope
[(if_statement consequence: (_) @scope) (if_statement alternative: (_) @scope)]

[(class_declaration name: (_) @name) (struct_declaration name: (_) @name) (record_declaration name: (_) @name)] @class
[(interface_declaration name: (_) @name) (enum_declaration name: (_) @name)] @class
(_ (base_list [(identifier) (generic_name) (qualified_name) (primary_constructor_base_type)] @base)) @class
([(class_declaration body: (_) @scope.class) (struct_declaration body: (_) @scope.class)
  (record_declaration body: (_) @scope.class) (interface_declaration body: (_) @scope.class)
  (enum_member_declaration_list) @scope.class]
  (#set! inherits))

([(class_declaration name: (_) @definition.type) (struct_declaration name: (_) @definition.type)
  (record_declaration name: (_) @definition.type) (interface_declaration name: (_) @definition.type)
  (enum_declaration name: (_) @definition.type) (delegate_declaration name: (_) @definition.type)]
  (#set! shadows)
  (#set! overloads))
(_ (type_parameter_list (type_parameter name: (_) @definition.type))) @in
[(variable_declarator name: (_) @definition.value) (declaration_expression name: (_) @definition.value)]
(parenthesized_variable_designation name: (_) @definition.value)
[(declaration_pattern name: (_) @definition.value) (recursive_pattern name: (_) @definition.value)]
[(list_pattern name: (_) @definition.value) (implicit_parameter) @definition.value]
[(catch_declaration name: (_) @definition.value) (local_function_statement name: (_) @definition.value)]
(foreach_statement left: (identifier) @definition.value right: (_) @after)
(join_clause name: (_) @definition.value (#set! ordered))
([(from_clause name: (_) @definition.value) (let_clause name: (_) @definition.value)] @after (#set! shadows))
([(join_into_clause name: (_) @definition.value) (query_expression name: (_) @definition.value)]
  (#set! ordered)
  (#set! shadows))
; The sections of a `switch` share their locals, but not their patterns' variables.
(switch_section
  [
    (_ name: (_) @definition.value) (_ (_ name: (_) @definition.value))
    (_ (_ (subpattern (_ name: (_) @definition.value))))
  ] @_pattern
  ":"
  (#not-match? @_pattern "^when\\b")) @in
(constant_pattern (_ name: (_) @reference.value.type))
((constant_pattern (invocation_expression function: (_) @_var arguments: (_ (argument (identifier) @unknown.value))))
  (#eq? @_var "var"))
([(parameter name: (_) @definition.value) (parameter_list name: (_) @definition.value)] (#set! parameter))
(bracketed_parameter_list name: (_) @definition.value)
([(class_declaration (parameter_list (parameter name: (_) @definition.value)))
  (struct_declaration (parameter_list (parameter name: (_) @definition.value)))] @in @constructor
  (#set! parameter))
(record_declaration (parameter_list (parameter name: (_) @definition.value)) (#set! parameter) (#set! member))
  @in @constructor
[(property_declaration name: (_) @definition.value) (event_declaration name: (_) @definition.value)]
(enum_member_declaration name: (_) @definition.value)
(field_declaration (variable_declaration (variable_declarator name: (_) @definition.value)) (#set! shadows))
(method_declaration name: (_) @definition.value (#set! overloads))
((method_declaration name: (_) @definition.value parameters: (_) @arity)
  (#not-match? @arity "=|\\b(params|this)\\b")
  (#set! overloads))
(labeled_statement . (identifier) @definition.label (#set! hoisted))
(goto_statement "goto" . _ @reference.label . ";" (#match? @reference.label "^\\w+$"))
(goto_statement "case" (identifier) @reference.value)

(qualified_name qualifier: (_) @object name: [(identifier) @reference.type (generic_name (identifier) @reference.type)])
(alias_qualified_name (identifier) @ignore)
(invocation_expression function: (identifier) @reference.value arguments: (_) @arity)
(member_access_expression
  expression: _ @object
  name: [(identifier) @reference.value.type @value (generic_name (identifier) @reference.value.type @value)]) @alias
(member_binding_expression name: [(identifier) @ignore (generic_name (identifier) @ignore)])
(conditional_access_expression
  condition: _ @object
  [
    (member_binding_expression name: (identifier) @reference.value)
    (_ . (member_binding_expression name: (identifier) @reference.value))
  ])
(initializer_expression (assignment_expression left: (identifier) @reference.value)) @object
(array_creation_expression (initializer_expression (assignment_expression left: (identifier) @reference.value)))
(with_expression . (_) @object (with_initializer . (identifier) @reference.value))
(subpattern [(identifier) @ignore (member_access_expression expression: (identifier) @ignore)] . ":")
(recursive_pattern type: (_) @object (property_pattern_clause (subpattern (identifier) @reference.value . ":")))
[(argument name: (_) @ignore) (attribute_argument name: (_) @ignore) (tuple_element name: (_) @ignore)]
(invocation_expression function: (_) @callee arguments: (_ (argument name: (_) @reference.value)))
(object_creation_expression type: (_) @callee arguments: (_ (argument name: (_) @reference.value)))
(constructor_initializer "this" (argument_list (argument name: (_) @reference.value))) @callee @self.class

; An anonymous object and a tuple name their members after the variables in them.
(anonymous_object_creation_expression (identifier) @ignore . "=")
((anonymous_object_creation_expression _ @_before . _ @shorthand . ["," "}"])
  (#any-of? @_before "{" ",")
  (#match? @shorthand "^\\w+$")
  (#set! variable "{old} = {new}"))
(anonymous_object_creation_expression _ @_before . (member_access_expression name: (_) @shorthand) @whole
  (#any-of? @_before "{" ",")
  (#set! variable "{old} = {before}{new}"))
((variable_declaration
  type: (implicit_type)
  (variable_declarator (tuple_expression (argument !name (identifier) @shorthand))))
  (#set! variable "{old}: {new}"))
(lambda_expression body: (tuple_expression (argument !name (identifier) @shorthand)) (#set! variable "{old}: {new}"))

; Of the branches of an `#if`, only the first is parsed.
((preproc_else) @template @unknown.value.type.label (#set! pattern "(?P<name>[\\w\\x80-\\xff]+)"))
[(using_directive (identifier) @ignore) (using_directive (qualified_name qualifier: (identifier) @ignore))]
(using_directive name: (_) @definition.type (#set! import))
; The symbols of the preprocessor are no names in the program.
[(preproc_if condition: [(identifier) @ignore (_ (identifier) @ignore)]) (preproc_pragma (identifier) @ignore)]
[(namespace_declaration name: (_) @ignore) (file_scoped_namespace_declaration name: (_) @ignore)]
; A setter has a `value` of its own.
((accessor_declaration name: ["set" "init" "add" "remove"]) @open (#set! only "value"))

((_ (modifier) @_modifier (variable_declaration (variable_declarator name: (_) @constant)))
  (#any-of? @_modifier "const" "readonly"))
((local_declaration_statement (variable_declaration (implicit_type) (variable_declarator name: (_) @invalid) @_declarator))
  (#match? @_declarator "^\\w+\\s*($|=\\s*(null$|[{]))"))
(field_declaration (variable_declaration (implicit_type) (variable_declarator name: (_) @invalid)))
[(assignment_expression left: (_) @assigned) (argument ["ref" "out"] (identifier) @assigned)]
[(postfix_unary_expression (_) @assigned ["++" "--"]) (prefix_unary_expression ["++" "--"] (_) @assigned)]
(assignment_expression left: [(member_access_expression name: (_) @assigned)
  (tuple_expression (argument (_) @assigned))])

(member_access_expression expression: "this" @self)
(invocation_expression function: (_) @callee) @call
(object_creation_expression type: (_) @type @callee) @instance @call
(object_creation_expression type: (_) @type initializer: (_) @instance)
[(cast_expression type: (_) @type) (as_expression right: (_) @type)] @instance
[(generic_name (identifier) @value) (nullable_type type: (_) @value) (parenthesized_expression (_) @value)] @alias
[(qualified_name name: (_) @value) (primary_constructor_base_type type: (_) @value)] @alias
((variable_declaration type: (_) @type (variable_declarator name: (_) @instance)) (#not-eq? @type "var"))
(variable_declaration type: (implicit_type) (variable_declarator name: (_) @alias (_) @value))
(variable_declaration type: (_) @type (_ (implicit_object_creation_expression (initializer_expression) @instance)))
[(parameter type: (_) @type name: (_) @instance) (property_declaration type: (_) @type name: (_) @instance)]
[(declaration_pattern type: (_) @type name: (_) @instance) (foreach_statement type: (_) @type left: (_) @instance)]
