; inherits: ecmascript

; A class's name is a type identifier here, so its patterns must be given again after this one.
(type_identifier) @reference.type
(class_declaration name: (_) @definition.value.type)
(class name: (_) @definition.value.type) @in

; A signature is a scope for its parameters.
[
  (function_signature) (method_signature) (abstract_method_signature) (call_signature) (construct_signature)
  (function_type) (constructor_type)
] @function @scope.function
[(function_signature name: (_) @name @outer) (method_signature name: (_) @name @outer)] @function
(abstract_method_signature name: (_) @name @outer) @function
[(function_declaration return_type: (_) @type) (arrow_function return_type: (_) @type)] @function
[(method_definition return_type: (_) @type) (method_signature return_type: (_) @type)] @function
(internal_module body: (_) @scope.function)
(module body: (_) @scope.function)

[(abstract_class_declaration name: (_) @name) (interface_declaration name: (_) @name)] @class
[(type_alias_declaration name: (_) @name value: (object_type)) (enum_declaration name: (_) @name)] @class
(class_declaration (class_heritage [(extends_clause value: (_) @base) (implements_clause (_) @base)])) @class
(abstract_class_declaration (class_heritage [(extends_clause value: (_) @base) (implements_clause (_) @base)])) @class
(interface_declaration (extends_type_clause type: (_) @base)) @class
[(interface_body) (object_type) (enum_body)] @scope.class

(required_parameter pattern: (_) @part)
(optional_parameter pattern: (_) @part)
(tuple_type (_ name: [(identifier) @ignore (rest_pattern (_) @ignore)]))
(index_signature name: (_) @ignore)
(nested_identifier property: (_) @ignore)
(nested_type_identifier module: (identifier) @reference.value.type)
(nested_type_identifier module: (_) @object name: (_) @reference.member)

(function_signature name: (_) @definition.value (#set! forward))
[(abstract_class_declaration name: (_) @definition.value.type) (enum_declaration name: (_) @definition.value.type)]
[(interface_declaration name: (_) @definition.type) (type_alias_declaration name: (_) @definition.type)]
[(internal_module name: (identifier) @definition.value.type) (module name: (identifier) @definition.value.type)]
([(import_require_clause (identifier) @definition.value.type) (import_alias . (_) @definition.value.type)] (#set! import))
(_ type_parameters: (type_parameters (type_parameter name: (_) @definition.type))) @in
(index_signature (mapped_type_clause name: (_) @definition.type)) @in

; The name of `infer U` is visible in its conditional type, which is the nearest scope.
(conditional_type alternative: (_) @outer) @scope
(conditional_type left: (_) @outer)
(infer_type . (type_identifier) @definition.type)

(public_field_definition name: [(property_identifier) (private_property_identifier)] @definition.member)
(property_signature name: (property_identifier) @definition.member)
(method_signature name: (property_identifier) @definition.member (#set! forward))
(abstract_method_signature name: (property_identifier) @definition.member)
(enum_body name: (property_identifier) @definition.member.value)
(enum_assignment name: (property_identifier) @definition.member.value)
(required_parameter [(accessibility_modifier) "readonly"] pattern: (_) @definition.value.member (#set! member))
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (_) @definition.value.member (#set! member))

(required_parameter pattern: (_) @instance type: (_) @type)
(optional_parameter pattern: (_) @instance type: (_) @type)
(variable_declarator name: (_) @instance type: (_) @type)
(variable_declarator type: (_) @type value: (object) @instance)
(public_field_definition name: (_) @instance type: (_) @type)
(public_field_definition name: (_) @alias value: (_) @value)
(property_signature name: (_) @instance type: (_) @type)
(as_expression . (_) . (_) @type) @instance
[(type_annotation (_) @value) (generic_type name: (_) @value) (non_null_expression (_) @value)] @alias
(public_field_definition "readonly" name: (_) @constant)
((union_type . (_) @value . (literal_type [(null) (undefined)]) .) @alias)

[(method_signature name: (_) @signature parameters: (_) @parameters) (function_signature name: (_) @signature parameters: (_) @parameters)]
(abstract_method_signature name: (_) @signature parameters: (_) @parameters)
(public_field_definition name: (_) @signature value: (_ parameters: (_) @parameters))
(property_signature name: (_) @signature type: (_ (function_type parameters: (_) @parameters)))
[(optional_parameter) (required_parameter value: (_))] @parameter.optional
(required_parameter pattern: (rest_pattern)) @parameter.rest
(required_parameter pattern: (this)) @parameter.receiver
