; A call looks for a function first, so `val size = size()` has two names. A value may be called too.
(identifier) @reference.value
((identifier) @reference.value.type (#match? @reference.value.type "^[A-Z]"))
(call_expression . (identifier) @reference.function (#set! fallback "value"))
; The parser takes `!a()` for `(!a)()`, and `!a.b` for `(!a).b`.
(call_expression . (unary_expression argument: (identifier) @reference.function) (#set! fallback "value"))
(infix_expression . (_) . (identifier) @reference.function . (_) .)
(user_type . (identifier) @reference.type)
(user_type (identifier) @object . (identifier) @reference.type)
(callable_reference (identifier) @reference.value.function)
(type_constraint . (identifier) @reference.type)
; The parser splits `"$name"` after its dollar sign.
((string_literal (string_content) @_dollar . (string_content) @template @reference.value)
  (#eq? @_dollar "$")
  (#set! pattern "^(?P<name>[A-Za-z_\\x80-\\xff][\\w\\x80-\\xff]*)"))

(function_declaration name: (_) @name @outer) @function @scope.function
(function_declaration (function_value_parameters) . [(user_type) (nullable_type)] @type) @function
[(lambda_literal) (anonymous_function) (getter) (setter)] @function @scope.function
(secondary_constructor) @function @scope.function @constructor
(function_declaration (modifiers (function_modifier "suspend"))) @async
[(block) (for_statement) (catch_block) (when_expression) (function_type) (do_while_statement)] @scope
; A bare name may be a member of the receiver of an extension or of such a lambda.
(function_declaration [(user_type) (nullable_type)] . name: (_)) @open
((call_expression . (_) @_function (annotated_lambda) @open)
  (#match? @_function "\\b(apply|run|build\\w*)$|^with\\("))

[(class_declaration name: (_) @name @outer) (object_declaration name: (_) @name @outer)] @class @scope
(class_declaration (#set! inherits)) @scope
(_ (delegation_specifiers (delegation_specifier [(user_type) @base (_ . (user_type) @base)]))) @class
(class_declaration (delegation_specifiers (delegation_specifier [(user_type) @outer (_ . (user_type) @outer)])))
; A companion's members count as those of its class.
([(class_declaration [(class_body) (enum_class_body)] @scope.class) (object_declaration (class_body) @scope.class)
  (object_literal (class_body) @scope.class) (enum_entry (class_body) @scope.class)]
  (#set! inherits))
; An initialiser sees the constructor's parameters before the members. The rest of the body does not see them at all.
(anonymous_initializer) @outer
(class_body (property_declaration [(property_delegate) @outer ("=" . (_) @outer)]))
(class_declaration
  (primary_constructor (class_parameters (class_parameter (identifier) @definition.value . ":")))
  [(class_body) (enum_class_body)]? @except
  (#set! parameter)) @in @constructor
(class_declaration
  (primary_constructor (class_parameters (class_parameter ["val" "var"] . (identifier) @definition.value . ":")))
  (#set! parameter)
  (#set! member)) @in

[(variable_declaration (identifier) @part) (multi_variable_declaration (_) @part)]
(property_declaration [(variable_declaration) (multi_variable_declaration)] @definition.value (#set! shadows)) @after
(class_body (property_declaration (variable_declaration) @definition.value))
(do_while_statement (block (property_declaration (variable_declaration) @definition.value) @after)) @in
(for_statement [(variable_declaration) (multi_variable_declaration)] @definition.value "in" . (_) @after)
; The parser leaves a loop's body out if it is on the next line and has no braces.
(for_statement [(variable_declaration) (multi_variable_declaration)] @unknown.value "in" . (_) .)
(when_subject (variable_declaration) @definition.value) @after
[(lambda_parameters (_) @definition.value) (catch_block . (identifier) @definition.value)]
(setter (identifier) @definition.value)
(parameter . (identifier) @definition.value (#set! parameter))
(function_declaration name: (_) @definition.function (#set! overloads))
((function_declaration name: (_) @definition.function (function_value_parameters) @arity)
  (#not-match? @arity "=|->|\\b(vararg|noinline|crossinline)\\b")
  (#set! overloads))
(call_expression . (identifier) @reference.function (value_arguments) @arity (#set! fallback "value"))
; A value of a function's type is what a call of its name means.
(parameter . (identifier) @definition.value.function [(function_type) (nullable_type (_ (function_type)))]
  (#set! parameter))
(block
  (property_declaration
    [(variable_declaration (identifier) @definition.value.function (function_type))
     ((variable_declaration) @definition.value.function .
       [(lambda_literal) (anonymous_function) (callable_reference)])])
  @after
  (#set! shadows))
(class_body (property_declaration (variable_declaration (identifier) @definition.value.function (function_type))))
(class_declaration
  (primary_constructor
    (class_parameters (class_parameter ["val" "var"] . (identifier) @definition.value.function (function_type))))
  (#set! parameter)
  (#set! member)) @in
([(class_declaration name: (_) @definition.type.function) (object_declaration name: (_) @definition.type)
  (companion_object name: (_) @definition.type) (type_alias type: (_) @definition.type.function)]
  (#set! shadows))
(enum_entry (identifier) @definition.value)
(_ (type_parameters (type_parameter (identifier) @definition.type))) @in

(qualified_identifier (identifier) @ignore)
([(import (qualified_identifier (identifier) @definition.value.type.function .) .)
  (import (identifier) @definition.value.type.function)]
  (#set! import))
; A label may be the name of a function or a class around it.
[(return_expression label: (_) @unknown.function) (this_expression (identifier) @unknown.function.type)]
((labeled_expression (label) @_label . (identifier) @ignore) (#any-of? @_label "break@" "continue@"))
((identifier) @ignore (#any-of? @ignore "null" "true" "false" "break" "continue"))
; A lambda may have an `it` of its own, and an accessor has a `field`.
((identifier) @unknown.value (#eq? @unknown.value "it"))
([(getter) (setter)] @open (#set! only "field"))

(navigation_expression . (_) @object (identifier) @reference.value.type @value .) @alias
(navigation_expression . (_) @object "::" (identifier) @reference.value.function .)
(call_expression . (navigation_expression . (_) @object (identifier) @reference.function .))
(value_argument . (identifier) @ignore . "=")
(call_expression . (_) @callee (value_arguments (value_argument . (identifier) @reference.value . "=")))
(constructor_invocation . (_) @callee (value_arguments (value_argument . (identifier) @reference.value . "="))) @call
(constructor_delegation_call "this" (value_arguments (value_argument . (identifier) @reference.value . "=")))
  @callee @self.class
; These name a data class's properties.
((call_expression
  . (navigation_expression . (_) @object (identifier) @_copy .)
  (value_arguments (value_argument . (identifier) @reference.value . "=")))
  (#eq? @_copy "copy"))

[(property_declaration "val" (_) @constant "=") (class_parameter "val" . (identifier) @constant)]
[(assignment left: (_) @assigned) (assignment left: (navigation_expression (identifier) @assigned .))]
(unary_expression argument: (_) @assigned operator: ["++" "--"])
(unary_expression operator: ["++" "--"] argument: (_) @assigned)

((this_expression) @self (#eq? @self "this"))
(function_declaration [(user_type) (nullable_type)] . name: (_)) @detached
((call_expression . (_) @_function (annotated_lambda) @detached)
  (#match? @_function "\\b(apply|run|build\\w*)$|^with\\("))
(call_expression . (_) @callee) @call
[(nullable_type (user_type) @value) (parenthesized_expression (_) @value)] @alias
[(user_type . (identifier) @value . (type_arguments)) (user_type (identifier) @value .)] @alias
(unary_expression argument: (_) @value) @alias
(as_expression right: (_) @type) @instance
[(parameter . (identifier) @instance . (_) @type) (variable_declaration (identifier) @instance . (_) @type)]
(class_parameter (identifier) @instance . [(user_type) (nullable_type)] @type)
(property_declaration (variable_declaration (identifier) @alias .) "=" . (_) @value)
