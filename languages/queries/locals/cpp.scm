; inherits: clike

(namespace_identifier) @reference.type

(lambda_expression) @function @scope.function
[(for_range_loop) (catch_clause) (requires_expression)] @scope
(class_specifier name: (_) @name body: (_) @scope.class) @class
(_ (base_class_clause [(type_identifier) (template_type) (qualified_identifier)] @base)) @class
(namespace_definition name: (namespace_identifier) @name) @class
([(namespace_definition name: (_) body: (_) @scope.class) (class_specifier name: (_) body: (_) @scope.class)
  (struct_specifier name: (_) body: (_) @scope.class)]
  (#set! inherits))
(enum_specifier ["class" "struct"] name: (_) @name body: (_) @scope.class) @class
; A method that is defined outside its class sees the members too.
(function_definition
  declarator: [
    (function_declarator
      declarator: [
        (qualified_identifier
          scope: [(namespace_identifier) @name (template_type name: (_) @name)]
          name: [(identifier) (destructor_name) (operator_name)]) @outer
        (qualified_identifier
          name: (qualified_identifier scope: [(namespace_identifier) @name (template_type name: (_) @name)])) @outer
      ])
    (_
      (function_declarator
        declarator: (qualified_identifier scope: [(namespace_identifier) @name (template_type name: (_) @name)])
          @outer))
  ]
  (#set! inherits)) @class @scope

[(reference_declarator (_) @part) (variadic_declarator (_) @part) (structured_binding_declarator (_) @part)]
[(optional_parameter_declaration declarator: (_) @part) (variadic_parameter_declaration declarator: (_) @part)]
[(parameter_list (_) @part) (template_parameter_list (_) @part) (template_template_parameter_declaration (_) @part)]
[(type_parameter_declaration (_) @part) (variadic_type_parameter_declaration (_) @part)]
(optional_type_parameter_declaration name: (_) @part)

([(class_specifier name: (type_identifier) @definition.value.type body: (_))
  (struct_specifier name: (type_identifier) @definition.value.type body: (_))
  (union_specifier name: (type_identifier) @definition.value.type body: (_))
  (enum_specifier name: (type_identifier) @definition.value.type body: (_))
  (alias_declaration name: (_) @definition.value.type) (concept_definition name: (_) @definition.value.type)]
  (#set! shadows))
[(namespace_definition name: (_) @definition.type) (namespace_alias_definition name: (_) @definition.type)]
(field_declaration declarator: (_) @definition.member.value (#set! shadows))
(template_declaration parameters: (_) @definition.value.type (#set! ordered)) @in
(for_range_loop declarator: (_) @definition.value right: (_) @after)
(lambda_capture_initializer left: (_) @definition.value) @after
(lambda_expression declarator: (_ parameters: (_) @definition.value) (#set! ordered)) @in
[(catch_clause parameters: (_) @definition.value) (requires_expression parameters: (_) @definition.value)] @in

(function_definition declarator: (_) @definition.member.value (#set! overloads))
((function_declarator declarator: [(identifier) (field_identifier)] @definition.member.value)
  (#set! overloads)
  (#set! forward))
(function_definition
  declarator: [
    (function_declarator declarator: [(identifier) (field_identifier)] @definition.member.value)
    (_ (function_declarator declarator: [(identifier) (field_identifier)] @definition.member.value))
  ]
  (#set! overloads))
((function_declarator declarator: [(identifier) (field_identifier)] @definition.member.value parameters: (_) @arity)
  (#not-match? @arity "=|\\.\\.\\.|^\\(void\\)")
  (#set! overloads)
  (#set! forward))
((function_definition
  declarator: [
    (function_declarator declarator: [(identifier) (field_identifier)] @definition.member.value parameters: (_) @arity)
    (_ (function_declarator declarator: [(identifier)
      (field_identifier)] @definition.member.value parameters: (_) @arity))
  ])
  (#not-match? @arity "=|\\.\\.\\.|^\\(void\\)")
  (#set! overloads))
(call_expression function: (identifier) @reference.value arguments: (_) @arity)
; A macro with a block, as in `locked(a) { }`, looks like the definition of `a`.
(function_definition declarator: (parenthesized_declarator (identifier) @reference.value))
; In a block, `T a(b)` is far more often a variable and its argument than a prototype.
(compound_statement
  (declaration declarator: (function_declarator declarator: (_) @definition.value)) (#set! ordered))
(compound_statement (declaration declarator: (function_declarator parameters: (_) @reference.value)))
(parameter_declaration declarator: (function_declarator declarator: (identifier) @unknown.value))
(friend_declaration (_ declarator: (_) @unknown.value))
[(function_definition !type declarator: (function_declarator declarator: (identifier) @reference.type))
 (declaration !type declarator: (function_declarator declarator: (identifier) @reference.type))]
(destructor_name (identifier) @reference.type)
; An initialiser names a member or a base, and never a parameter.
(field_initializer [(field_identifier) @reference.member.type (template_method name: (_) @reference.type)])

(qualified_identifier
  scope: (_) @object
  name: [
    (identifier) @reference.value.type (type_identifier) @reference.value.type (field_identifier) @reference.value
    (template_type name: (_) @reference.type) (template_function name: (_) @reference.value)
    (qualified_identifier scope: [(namespace_identifier) @reference.type (template_type name: (_) @reference.type)])
    (dependent_name (_ name: (_) @reference.value.type))
  ])
(qualified_identifier
  !scope
  name: [(identifier) @unknown.value (type_identifier) @unknown.type (_ name: (identifier) @unknown.value)])
(function_definition
  declarator: [
    (function_declarator declarator: (qualified_identifier scope: (_) @object
      name: (identifier) @definition.member.value))
    (_
      (function_declarator
        declarator: (qualified_identifier scope: (_) @object name: (identifier) @definition.member.value)))
  ]
  (#set! overloads))
(function_definition
  !type
  declarator: (function_declarator
    declarator: (qualified_identifier name: [(identifier) @reference.type (_ name: (identifier) @reference.type)])))
(field_expression
  argument: (_) @object
  field: [(template_method name: (_) @reference.member) (dependent_name (template_method name: (_) @reference.member))])
(using_declaration "namespace" (identifier) @reference.type)
; What `using` brings into a scope is one more name for something else.
(using_declaration (qualified_identifier
  name: [(identifier) @unknown.value.type (_ name: (identifier) @unknown.value.type)]))

(this) @self
[(template_type name: (_) @value) (qualified_identifier name: (_) @value) (class_specifier name: (_) @value)] @alias
(alias_declaration name: (_) @alias type: (_) @value)
(new_expression type: (_) @type) @instance
([(parameter_declaration type: (_) @type declarator: (reference_declarator (_) @instance))
  (field_declaration type: (_) @type declarator: (reference_declarator (_) @instance))
  (declaration type: (_) @type declarator: (_ declarator: (reference_declarator (_) @instance)))
  (for_range_loop type: (_) @type declarator: [(identifier) @instance (_ (identifier) @instance)])]
  (#not-eq? @type "auto"))
(declaration
  type: (placeholder_type_specifier)
  declarator: (init_declarator declarator: [(identifier) @alias (_ (identifier) @alias)] value: (_) @value))
