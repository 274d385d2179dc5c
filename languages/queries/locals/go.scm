; Values, types and packages share one namespace.
(identifier) @reference.value
[(type_identifier) (package_identifier)] @reference.value.type
(label_name) @reference.label
(package_clause (_) @ignore)

[(function_declaration name: (_) @name) (method_declaration name: (_) @name) (func_literal)] @function
[(function_declaration result: (_) @type) (method_declaration result: (_) @type) (func_literal result: (_) @type)] @function
[(function_declaration body: (_) @scope.function) (method_declaration body: (_) @scope.function)]
(func_literal body: (_) @scope.function)
[
  (block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
  (expression_case) (type_case) (default_case) (communication_case)
] @scope
(type_spec name: (_) @name) @class
[(struct_type) (interface_type)] @scope.class
(type_spec type: (struct_type (field_declaration_list (field_declaration !name type: (_) @base))) (#set! embeds)) @class
(type_spec type: (interface_type (type_elem (_) @base))) @class

(expression_list (identifier) @part)
(parameter_list (_) @part)
(parameter_declaration name: (_) @part)
(variadic_parameter_declaration name: (_) @part)

; A parameter is not visible in the signature. In a function's type, it is visible nowhere.
(function_declaration (parameter_list) @definition.value body: (_) @in)
(method_declaration (parameter_list) @definition.value body: (_) @in)
(func_literal (parameter_list) @definition.value body: (_) @in)
[(function_type (parameter_list) @definition.nothing) (method_elem (parameter_list) @definition.nothing)] @in
(function_declaration name: (_) @definition.value)
(short_var_declaration left: (_) @definition.value) @after
(range_clause left: (_) @definition.value ":=") @after
(receive_statement left: (_) @definition.value ":=") @after
(type_switch_statement alias: (_) @definition.value value: (_) @after)
[(var_spec name: (_) @definition.value) (const_spec (identifier) @definition.value)] @after
[(type_spec name: (_) @definition.value @after) (type_alias name: (_) @definition.value @after)]
(_ type_parameters: (type_parameter_list (type_parameter_declaration name: (_) @definition.value))) @in
(method_declaration
  receiver: (parameter_list
    (parameter_declaration
      type: [
        (generic_type (type_arguments (type_elem (_) @definition.value)))
        (pointer_type (generic_type (type_arguments (type_elem (_) @definition.value))))
      ]))) @in
(labeled_statement label: (_) @definition.label (#set! hoisted))
(import_spec name: (package_identifier) @definition.value (#set! import) (#set! alias))

(const_spec (identifier) @constant)
((const_spec (identifier) @invalid value: (_) @_value) (#match? @_value "[({&]|nil"))
(const_spec (identifier) @invalid type: (_) !value)
[(assignment_statement left: (_) @mutated) (inc_statement (_) @mutated) (dec_statement (_) @mutated)]
(unary_expression operator: "&" operand: (_) @mutated)

(field_declaration name: (_) @definition.member)
(method_elem name: (_) @definition.member)
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @object)) name: (_) @definition.member)
(selector_expression operand: (_) @object field: (_) @reference.member @value) @alias
(qualified_type package: (_) @object name: (_) @reference.member @value) @alias

; A key is a field, unless the literal is a map's or an array's.
(literal_value (keyed_element key: (literal_element (identifier) @reference.member))) @object
(composite_literal
  type: [(map_type) (slice_type) (array_type) (implicit_length_array_type)]
  body: (literal_value (keyed_element key: (literal_element (identifier) @reference.value))))

(composite_literal type: (_) @type body: (_) @instance)
(composite_literal type: (_) @type) @instance
(composite_literal type: (slice_type element: (_) @type) body: (literal_value (literal_element (literal_value) @instance)))
(type_assertion_expression type: (_) @type) @instance
(call_expression function: (_) @callee) @call
[(pointer_type (_) @value) (generic_type type: (_) @value) (unary_expression operator: ["&" "*"] operand: (_) @value)] @alias
(parameter_list . (parameter_declaration type: (_) @value)) @alias
[(parameter_declaration name: (_) @instance type: (_) @type) (var_spec name: (_) @instance type: (_) @type)]
(field_declaration name: (_) @instance type: (_) @type)
(short_var_declaration left: (_ . (identifier) @alias) right: (_ . (_) @value))
(var_spec . name: (_) @alias value: (_ . (_) @value))

[(function_declaration name: (_) @signature parameters: (_) @parameters) (method_elem name: (_) @signature parameters: (_) @parameters)]
(method_declaration name: (_) @signature parameters: (_) @parameters)
(call_expression function: [(identifier) @called (selector_expression field: (_) @called)] arguments: (_) @arguments)
(parameter_declaration type: (_) @type) @parameter
(variadic_parameter_declaration) @parameter.rest
(variadic_argument) @argument.spread
