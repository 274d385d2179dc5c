; Fields are values. Methods and types have a namespace each.
(identifier) @reference.value
(type_identifier) @reference.type

[(method_declaration name: (_) @name @outer) (constructor_declaration name: (_) @name @outer)] @function @scope.function
(method_declaration type: (_) @type) @function
[(lambda_expression) (compact_constructor_declaration) (static_initializer)] @function @scope.function
[
  (block) (constructor_body) (for_statement) (enhanced_for_statement) (catch_clause) (switch_block) (switch_rule)
  (field_declaration) (constant_declaration) (enum_constant)
] @scope
[(field_declaration declarator: (_ name: (_) @outer)) (constant_declaration declarator: (_ name: (_) @outer))]
(enum_constant name: (_) @outer)
(try_with_resources_statement [(catch_clause) (finally_clause)]? @outer) @scope

[(class_declaration name: (_) @name) (interface_declaration name: (_) @name) (enum_declaration name: (_) @name)] @class
[(record_declaration name: (_) @name) (annotation_type_declaration name: (_) @name)] @class
[(class_declaration (superclass (_) @base)) (_ (super_interfaces (type_list (_) @base)))] @class
[(interface_declaration (extends_interfaces (type_list (_) @base)))
 (object_creation_expression type: (_) @base (class_body))]
  @class
(enum_declaration name: (_) @base body: (enum_body (enum_constant body: (_) @class)))
([(class_body) (interface_body) (enum_body) (annotation_type_body)] @scope.class (#set! inherits))

; Before a dot, a name with a capital may be a type.
([(field_access object: (identifier) @reference.value.type)
  (method_invocation object: (identifier) @reference.value.type)
  (method_reference . (identifier) @reference.value.type)]
  (#match? @reference.value.type "^[A-Z]"))
(method_reference . (identifier) @reference.type "new")
[(annotation name: (identifier) @reference.type) (marker_annotation name: (identifier) @reference.type)]
[(record_pattern . (identifier) @reference.type) (field_access object: (identifier) @reference.type field: (this))]
[(constructor_declaration name: (_) @reference.type) (compact_constructor_declaration name: (_) @reference.type)]
[(scoped_identifier (identifier) @ignore) (package_declaration (identifier) @ignore)]
(import_declaration (scoped_identifier name: (_) @definition.type) . ";" (#set! import))
(import_declaration "static" (scoped_identifier name: (_) @definition.type.value.method) . ";" (#set! import))
(import_declaration (scoped_identifier (_) @unknown.type) (asterisk))
[(break_statement (identifier) @reference.label) (continue_statement (identifier) @reference.label)]
(labeled_statement . (identifier) @definition.label) @in

([(class_declaration name: (_) @definition.type) (interface_declaration name: (_) @definition.type)
  (enum_declaration name: (_) @definition.type) (record_declaration name: (_) @definition.type)
  (annotation_type_declaration name: (_) @definition.type) (enum_constant name: (_) @definition.value)
  (field_declaration declarator: (_ name: (_) @definition.value))
  (constant_declaration declarator: (_ name: (_) @definition.value))]
  (#set! shadows))
(method_declaration name: (_) @definition.method (#set! overloads))
((method_declaration name: (_) @definition.method parameters: (_) @arity) (#not-match? @arity "\\.\\.\\.")
  (#set! overloads))
(annotation_type_element_declaration name: (_) @definition.method)
(_ type_parameters: (type_parameters (type_parameter (type_identifier) @definition.type))) @in
(local_variable_declaration declarator: (_ name: (_) @definition.value) (#set! ordered))
(resource name: (_) @definition.value (#set! ordered))
(enhanced_for_statement name: (_) @definition.value value: (_) @after)
[(formal_parameter name: (_) @definition.value) (spread_parameter (variable_declarator name: (_) @definition.value))]
[(lambda_expression parameters: (identifier) @definition.value) (inferred_parameters (_) @definition.value)]
(catch_formal_parameter name: (_) @definition.value)
; A record's component is a field and a method at once.
(record_declaration
  parameters: (_ [(formal_parameter name: (_) @definition.value.method)
                  (spread_parameter (variable_declarator name: (_) @definition.value.method))])
  body: (_) @in)

; A pattern's variable is visible wherever the pattern must have matched. That is known only for the simple forms.
[(instanceof_expression name: (_) @part) (type_pattern (identifier) @part)
 (record_pattern_component (identifier) @part)]
[(record_pattern (record_pattern_body) @part) (record_pattern_body (_) @part) (pattern (_) @part)]
[(instanceof_expression pattern: (_) @part) (parenthesized_expression (instanceof_expression) @part)]
(parenthesized_expression (binary_expression operator: "&&") @part)
(binary_expression left: [(instanceof_expression) (binary_expression operator: "&&")] @part operator: "&&")
(binary_expression operator: "&&" right: (instanceof_expression) @part)
([(instanceof_expression) (pattern)] @definition.value (#set! ordered) (#set! shadows) (#set! loose))
(if_statement condition: (_) @definition.value alternative: (_)? @except (#set! ordered)) @in
(switch_rule (switch_label (pattern) @definition.value))

(method_invocation !object name: (_) @reference.method arguments: (_) @arity)
(method_invocation object: (_) @object name: (_) @reference.method arguments: (_) @arity)
(method_invocation (super) @object . name: (_) @reference.method)
(method_reference . (_) @object (identifier) @reference.method)
(field_access object: (_) @object field: (identifier) @reference.value.type @value) @alias
(scoped_type_identifier . (_) @object (type_identifier) @reference.type @value) @alias
(element_value_pair key: (_) @ignore)
(annotation name: (_) @object arguments: (_ (element_value_pair key: (_) @reference.method)))
; A label is a constant of the enum that is switched on, which need not be in sight.
(switch_label (identifier) @unknown.value)

(_ (modifiers "final") declarator: (variable_declarator name: (_) @constant value: (_)))
((local_variable_declaration type: (_) @_type declarator: (_ name: (_) @invalid) @_declarator)
  (#eq? @_type "var") (#match? @_declarator "^\\w+\\s*($|=\\s*(null$|[{]))"))
((field_declaration type: (_) @_type declarator: (_ name: (_) @invalid)) (#eq? @_type "var"))
[(formal_parameter (modifiers "final") name: (_) @constant)
 (enhanced_for_statement (modifiers "final") name: (_) @constant)]
[(assignment_expression left: (_) @assigned) (update_expression (_) @assigned)]
(assignment_expression left: (field_access field: (_) @assigned))
(update_expression (field_access field: (_) @assigned))

(this) @self
(field_access object: (_) @type field: (this)) @instance
(method_invocation name: (_) @callee) @call
[(object_creation_expression type: (_) @type) (cast_expression type: (_) @type)] @instance
[(generic_type . (_) @value) (parenthesized_expression (_) @value)] @alias
([(field_declaration type: (_) @type declarator: (_ name: (_) @instance !dimensions))
  (local_variable_declaration type: (_) @type declarator: (_ name: (_) @instance !dimensions))]
  (#not-eq? @type "var"))
((local_variable_declaration type: (_) @_type declarator: (_ name: (_) @alias value: (_) @value)) (#eq? @_type "var"))
[(formal_parameter type: (_) @type name: (_) @instance) (enhanced_for_statement type: (_) @type name: (_) @instance)]
[(resource type: (_) @type name: (_) @instance) (instanceof_expression right: (_) @type name: (_) @instance)]
(type_pattern . (_) @type (identifier) @instance)
