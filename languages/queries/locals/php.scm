; A variable's name is the word after its dollar sign. Functions, constants and classes have a namespace each.
[(variable_name (name) @part) (by_ref (_) @part) (list_literal [(variable_name) (list_literal) (by_ref)] @part)]
(variable_name) @reference.value
(primary_expression/name) @reference.constant
(dynamic_variable_name (name) @reference.value)

([(function_definition name: (_) @name @outer) (method_declaration name: (_) @name @outer) (anonymous_function)]
  @function @scope.function
  (#set! isolated))
[(function_definition return_type: (_) @type) (method_declaration return_type: (_) @type)] @function
((method_declaration name: (_) @_name) @constructor (#eq? @_name "__construct"))
(arrow_function) @scope
((property_hook) @scope.function (#set! isolated))
; These reach variables by their names.
([(function_definition) (method_declaration) (anonymous_function)] @opaque
  (#match? @opaque "\\$\\$|\\$\\{[$'\"]|\\bget_defined_vars\\b"))
([(function_definition) (method_declaration) (anonymous_function)] @opaque
  (#match? @opaque "(?m)(^|[;{}=(]|return)\\s*@?(extract|eval|(include|require)(_once)?)\\s*[($'\"_A-Z]"))

[(class_declaration name: (_) @name) (interface_declaration name: (_) @name) (trait_declaration name: (_) @name)] @class
(enum_declaration name: (_) @name) @class
[(_ (base_clause (name) @base)) (_ (class_interface_clause (name) @base))] @class
[(declaration_list) (enum_declaration_list)] @scope.class

([(assignment_expression left: (_) @definition.value) (reference_assignment_expression left: (_) @definition.value)
  (assignment_expression left: (subscript_expression . (variable_name) @definition.value))]
  (#set! implicit))
(foreach_statement "as" . [(variable_name) @definition.value (by_ref) @definition.value (list_literal) @definition.value
                           (pair (_) @definition.value)])
[(catch_clause name: (_) @definition.value) (static_variable_declaration name: (_) @definition.value)]
(list_literal _ @reference.value . "=>" (#match? @reference.value "^\\$"))
([(simple_parameter name: (_) @definition.value) (variadic_parameter name: (_) @definition.value)] (#set! parameter))
(property_promotion_parameter name: (_) @definition.value.member (#set! parameter) (#set! member))
(anonymous_function_use_clause (_) @reference.value (#set! declares "outer"))
(global_declaration (_) @reference.value (#set! declares "global"))
((name) @ignore (#eq? @ignore "this"))

[(named_type (name) @reference.type) (base_clause (name) @reference.type)
 (class_interface_clause (name) @reference.type)]
[(object_creation_expression (name) @reference.type) (attribute (name) @reference.type)]
[(_ scope: (name) @reference.type) (class_constant_access_expression . (name) @reference.type)]
[(binary_expression operator: "instanceof" right: (name) @reference.type) (use_declaration (name) @reference.type)]
(function_call_expression function: (name) @reference.function)
(qualified_name (name) @unknown.type.function.constant)
([(namespace_use_clause (qualified_name (name) @definition.type.function.constant) !alias)
  (namespace_use_clause (name) @definition.type.function.constant .)]
  (#set! import))
[(class_declaration name: (_) @definition.type) (interface_declaration name: (_) @definition.type)]
[(trait_declaration name: (_) @definition.type) (enum_declaration name: (_) @definition.type)]
[(function_definition name: (_) @definition.function) (method_declaration name: (_) @definition.method)]
(const_element . (name) @definition.constant @constant)
[(declaration_list (const_declaration (const_element . (name) @definition.case)))
 (enum_case name: (_) @definition.case)]
(property_element name: (_) @definition.member)
[(named_label_statement (name) @definition.label) (goto_statement (name) @reference.label)]

[(member_access_expression object: (_) @object name: (name) @reference.member @value)
 (nullsafe_member_access_expression object: (_) @object name: (name) @reference.member @value)] @alias
[(member_call_expression object: (_) @object name: (name) @reference.method)
 (nullsafe_member_call_expression object: (_) @object name: (name) @reference.method)
 (scoped_call_expression scope: (_) @object name: (name) @reference.method)]
(scoped_property_access_expression scope: (_) @object name: (variable_name) @reference.member)
(class_constant_access_expression . (_) @object (name) @reference.case .)
(encapsed_string (subscript_expression (name) @ignore))
(_ [function: (name) @callee name: (name) @callee] (arguments (argument name: (_) @reference.value)))
(object_creation_expression (name) @callee (arguments (argument name: (_) @reference.value)))

; A string may name a function, a method or a variable.
((string_content) @unknown.function.method (#match? @unknown.function.method "^\\w+$"))
((function_call_expression
  function: (_) @_function
  arguments: (_ (argument [(_ (string_content) @unknown.value) (_ (_ (_ (string_content) @unknown.value)))])))
  (#match? @_function "^\\\\?compact$"))
((subscript_expression . (_) @_array (_ (string_content) @unknown.value)) (#eq? @_array "$GLOBALS"))

(property_declaration (readonly_modifier) (property_element name: (_) @constant))
(property_promotion_parameter (readonly_modifier) name: (_) @constant)
[(augmented_assignment_expression left: (_) @assigned) (update_expression argument: (_) @assigned)]
(assignment_expression left: (member_access_expression name: (_) @assigned))

((variable_name) @self (#eq? @self "$this"))
([(relative_scope) (name)] @self.class (#any-of? @self.class "self" "static"))
((variable_name (name) @value) @alias (#not-eq? @value "this"))
[(named_type (name) @value) (optional_type (_) @value) (parenthesized_expression (_) @value)] @alias
[(function_call_expression function: (_) @callee) (member_call_expression name: (_) @callee)] @call
[(nullsafe_member_call_expression name: (_) @callee) (scoped_call_expression name: (_) @callee)] @call
(object_creation_expression (name) @type @callee) @instance @call
(simple_parameter type: (_) @type name: (variable_name (name) @instance))
(property_promotion_parameter type: (_) @type name: (variable_name (name) @instance))
(property_declaration type: (_) @type (property_element name: (_ (name) @instance)))
(assignment_expression left: (variable_name (name) @alias) right: (_) @value)
