(identifier) @reference.value

; A function's defaults and annotations are outside its scope, which is only its body.
(function_definition name: (_) @name body: (_) @scope.function) @function
(function_definition return_type: (_) @type) @function
(function_definition "async") @async
(lambda) @function @scope.function
(lambda_parameters (default_parameter value: (_) @outer))
(class_definition name: (_) @name body: (_) @scope.class (#set! private)) @class
(class_definition superclasses: (argument_list (_) @base)) @class
((class_definition) @class (#set! undeclared))
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope
(list_comprehension body: (_) . (comment)* . (for_in_clause right: (_) @outer))
(set_comprehension body: (_) . (comment)* . (for_in_clause right: (_) @outer))
(dictionary_comprehension body: (_) . (comment)* . (for_in_clause right: (_) @outer))
(generator_expression body: (_) . (comment)* . (for_in_clause right: (_) @outer))
[(await) (for_statement "async") (with_statement "async")] @await

(pattern_list (_) @part)
(tuple_pattern (_) @part)
(list_pattern (_) @part)
(list_splat_pattern (_) @part)
(dictionary_splat_pattern (_) @part)
(as_pattern_target [(_) @part (tuple (_) @part) (list (_) @part) (parenthesized_expression (_) @part)])
(typed_parameter . (_) @part)
(default_parameter name: (_) @part)
(typed_default_parameter name: (_) @part)

(function_definition name: (_) @definition.value)
(class_definition name: (_) @definition.value)
(assignment left: (_) @definition.value)
(augmented_assignment left: (_) @definition.value)
(for_statement left: (_) @definition.value)
(for_in_clause left: (_) @definition.value)
(as_pattern_target) @definition.value
(named_expression name: (_) @definition.value (#set! hoisted))
(lambda_parameters (_) @definition.value)
(function_definition parameters: (parameters (_) @definition.value) body: (_) @in)
(function_definition
  parameters: (parameters [(identifier) @definition.value (_ . (identifier) @definition.value . [":" "="])])
  body: (_) @in
  (#set! parameter))
(function_definition parameters: (parameters (_) @definition.value (positional_separator)) body: (_) @in)
(global_statement (_) @reference.value (#set! declares "global"))
(nonlocal_statement (_) @reference.value (#set! declares "outer"))

(type [(identifier) (splat_type) (constrained_type)] @part)
(splat_type (_) @part)
(constrained_type . (_) @part)
(function_definition type_parameters: (_ (_) @definition.value)) @in
(class_definition type_parameters: (_ (_) @definition.value)) @in
(type_alias_statement left: (type [(identifier) @definition.value (generic_type (identifier) @definition.value)]))
(type_alias_statement left: (type (generic_type (type_parameter (_) @definition.value)))) @in

; In a `case`, a lone name captures. A dotted name and a class are only read.
(dotted_name (identifier) . (identifier) @ignore)
(case_pattern (dotted_name . (identifier) @definition.value .))
(union_pattern (dotted_name . (identifier) @definition.value .))
(keyword_pattern . (identifier) @ignore)
(keyword_pattern (dotted_name . (identifier) @definition.value .))
(class_pattern . (dotted_name . (identifier) @object .) (case_pattern (keyword_pattern . (identifier) @reference.value)))
(splat_pattern (identifier) @definition.value)
(as_pattern (case_pattern) (identifier) @definition.value)

(import_from_statement module_name: [(dotted_name (_) @ignore) (relative_import (dotted_name (_) @ignore))])
(future_import_statement (dotted_name (_) @ignore))
(aliased_import name: (dotted_name (_) @ignore))
(import_statement name: (dotted_name . (_) @definition.value @module))
(import_statement name: (aliased_import name: (_) @module alias: (_) @definition.value))
(import_from_statement module_name: (_) @module name: (dotted_name (_) @definition.value @imported))
(import_from_statement module_name: (_) @module name: (aliased_import name: (_) @imported alias: (_) @definition.value))
(import_from_statement module_name: (_) @module name: (aliased_import name: (dotted_name (_) @reference.import @imported)))

(attribute object: (_) @object attribute: (_) @reference.value @value) @alias
(member_type (_) @object (identifier) @reference.value @value) @alias
((assignment left: (attribute object: (_) @object attribute: (_) @definition.value)) (#any-of? @object "self" "cls"))
((pattern_list (attribute object: (_) @object attribute: (_) @definition.value)) (#any-of? @object "self" "cls"))
(keyword_argument name: (_) @ignore)
(call function: (_) @callee arguments: (argument_list (keyword_argument name: (_) @reference.value)))

; These strings are names too.
(typed_parameter type: (type (string (string_content) @reference.value)))
(typed_default_parameter type: (type (string (string_content) @reference.value)))
(function_definition return_type: (type (string (string_content) @reference.value)))
(assignment type: (type (string (string_content) @reference.value)))
((generic_type (identifier) @_generic (type_parameter (type (string (string_content) @reference.value))))
  (#not-match? @_generic "^(Annotated|Literal)$"))
((assignment left: (_) @_name right: (_ (string (string_content) @reference.value))) (#eq? @_name "__all__"))
((assignment left: (_) @_name right: (_ (string (string_content) @reference.value)) @object @self)
  (#eq? @_name "__slots__"))

(type (string (string_content) @value) @alias)
((parameters . (identifier) @self) (#eq? @self "self"))
((parameters . (identifier) @self.class) (#eq? @self.class "cls"))
(call function: (_) @callee) @call
(type (_) @value) @alias
((generic_type . (identifier) @value) @alias (#not-eq? @value "Optional"))
(class_definition superclasses: (argument_list (subscript value: (_) @value) @alias))
(typed_parameter . (identifier) @instance type: (_) @type)
(typed_default_parameter name: (_) @instance type: (_) @type)
(assignment left: [(identifier) @instance (attribute attribute: (_) @instance)] type: (_) @type)
(assignment left: [(identifier) @alias (attribute attribute: (_) @alias)] right: (_) @value)
((binary_operator left: (_) @value operator: "|" right: (none)) @alias)
((generic_type . (identifier) @_generic (type_parameter . (_) @value .)) @alias (#eq? @_generic "Optional"))
((call function: (identifier) @_function) @super (#eq? @_function "super"))

(function_definition name: (_) @signature parameters: (_) @parameters)
(call function: [(identifier) @called (attribute attribute: (_) @called)] arguments: (argument_list) @arguments)
[(default_parameter) (typed_default_parameter)] @parameter.optional
(parameters [(list_splat_pattern) (typed_parameter (list_splat_pattern))] @parameter.rest)
(parameters [(dictionary_splat_pattern) (typed_parameter (dictionary_splat_pattern))] @parameter.rest.keywords)
(keyword_separator) @separator.keywords
(positional_separator) @separator.positional
((parameters . (_) @parameter.receiver) (#match? @parameter.receiver "^(self|cls|mcs|mcls|metacls)\\b"))
(keyword_argument name: (_) @name) @argument
(list_splat) @argument.spread
(dictionary_splat) @argument.spread.keywords
((decorated_definition (decorator (_) @_decorator) definition: (_ name: (_) @wrapped))
  (#not-match? @_decorator
    "^(\\w+\\.)?((static|class|abstract)method|override|final|deprecated|(lru_)?cache|(async)?contextmanager)\\b"))

; These strings name a type, outside an annotation.
((keyword_argument name: (_) @_keyword value: (string (string_content) @reference.value)) (#eq? @_keyword "bound"))
((call function: (_) @_function arguments: (argument_list . (string (string_content) @reference.value)))
  (#match? @_function "^((t|typing)\\.)?cast$"))
((subscript value: (_) @_generic subscript: (string (string_content) @reference.value))
  (#match? @_generic "^((t|typing)\\.)?(Optional|Union|List|Dict|Set|Tuple|Type|Sequence|Mapping|Iterable|Iterator)$"))
