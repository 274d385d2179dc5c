; This is what C and C++ share. Variables, functions and typedefs have one namespace, which also resolves what the
; parser cannot tell, as in `sizeof(a)`. A definition that is no `type` is never what `a::b` begins with.
(identifier) @reference.value
(type_identifier) @reference.value.type
(statement_identifier) @reference.label

(function_definition body: (_) @scope.function) @function
(function_definition
  type: (_)? @type
  declarator: [(function_declarator declarator: (_) @name) (_ (function_declarator declarator: (_) @name))]) @function
[(compound_statement) (for_statement) (if_statement) (while_statement) (switch_statement)] @scope
; The fields of a nameless struct or union that declares nothing belong to the one around it.
[(struct_specifier name: (_) @name body: (_) @scope.class) (union_specifier name: (_) @name body: (_) @scope.class)] @class
(declaration type: (_ body: (field_declaration_list) @scope.class) declarator: (_))
(field_declaration type: (_ body: (field_declaration_list) @scope.class) declarator: (_))
(type_definition type: (_ body: (field_declaration_list) @scope.class) declarator: (_))

[(pointer_declarator declarator: (_) @part) (array_declarator declarator: (_) @part)]
[(function_declarator declarator: (_) @part) (init_declarator declarator: (_) @part)]
[(parenthesized_declarator (_) @part) (attributed_declarator . (_) @part) (parameter_declaration declarator: (_) @part)]
(parameter_list [(parameter_declaration) (identifier)] @part)

(declaration declarator: (_) @definition.value (#set! ordered))
((declaration (storage_class_specifier) @_class declarator: (_) @definition.value)
  (#eq? @_class "extern")
  (#set! forward))
(type_definition declarator: (_) @definition.value.type (#set! ordered))
(enumerator name: (_) @definition.value)
(field_declaration declarator: (_) @definition.member)
(labeled_statement label: (_) @definition.label (#set! hoisted))
(gnu_asm_goto_list label: (_) @unknown.label)
[(gnu_asm_input_operand symbol: (_) @ignore) (gnu_asm_output_operand symbol: (_) @ignore)
 (attribute (identifier) @ignore)]
(attribute_specifier (argument_list [(identifier) @ignore (call_expression function: (_) @ignore)]))

; A prototype's parameters are visible only in its list.
((parameter_list) @definition.value @in (#set! ordered))
(function_definition
  declarator: [
    (function_declarator parameters: (_) @definition.value)
    (_ (function_declarator parameters: (_) @definition.value))
    (pointer_declarator (_ (function_declarator parameters: (_) @definition.value)))
    (_ declarator: (_ . (_ declarator: (function_declarator parameters: (_) @definition.value))))
  ]
  (#set! ordered)) @in
(function_definition (declaration declarator: (_) @definition.value)) @in
((compound_statement (declaration (storage_class_specifier) @_class declarator: (_) @reference.value))
  (#eq? @_class "extern"))

(field_expression argument: (_) @object field: (field_identifier) @reference.member @value) @alias
(initializer_list (initializer_pair . designator: (field_designator (_) @reference.member))) @object
(offsetof_expression type: (_) @object member: (_) @reference.member)

; A macro's body is not parsed. Its words mean its parameters, other macros, or anything where the macro is used.
((translation_unit) @macros (#set! pattern "#[ \\t]*define[ \\t]+(?P<name>\\w+)(?:.*\\\\\\r?\\n)*.*"))
([(preproc_def name: (_) @definition.value.type) (preproc_function_def name: (_) @definition.value.type)]
  (#set! macro)
  (#set! hoisted))
(preproc_function_def parameters: (_ (identifier) @definition.value) (#set! macro)) @in
((preproc_arg) @template @reference.value.type
  (#set! expanded)
  (#set! pattern "\"(?:\\\\.|[^\"])*\"|'(?:\\\\.|[^'])*'|//.*|/\\*(?s:.*?)\\*/|\\d\\w*|(?P<name>\\w+)"))
((preproc_function_def name: (_) @quotes) @_macro
  (#match? @_macro "(?s)^[^(]*\\([^)]*?\\b(\\w+)\\b[^)]*\\).*?(?:(?:\\.|->|#)\\s*\\1\\b|\\b\\1\\s*##)"))
; These macros of well-known headers take a member's name.
((call_expression function: (_) @_macro arguments: (_ (_) (identifier) @unknown.value.member .))
  (#match? @_macro "(?i)offset_?of|container_?of|list_\\w*entry|^(S?LIST|[SC]?TAILQ|SIMPLEQ|CIRCLEQ)_"))
((call_expression function: (_) @_macro arguments: (_ (_) (_) . (identifier) @unknown.value.member . (_) .))
  (#match? @_macro "^(S?LIST|[SC]?TAILQ)_FOREACH"))

((declaration (type_qualifier) @_qualifier declarator: (init_declarator declarator: (identifier) @constant))
  (#any-of? @_qualifier "const" "constexpr"))
((parameter_declaration (type_qualifier) @_qualifier declarator: (identifier) @constant) (#eq? @_qualifier "const"))
((pointer_declarator (type_qualifier) @_qualifier declarator: (identifier) @constant) (#eq? @_qualifier "const"))
[(assignment_expression left: (_) @assigned) (update_expression argument: (_) @assigned)]
(pointer_expression operator: "&" argument: (identifier) @assigned)

; A pointer or an array counts as what it holds.
([(declaration type: (_) @type declarator: [(_) @instance
  (_ declarator: [(_) @instance (_ declarator: (_) @instance)])])
  (field_declaration type: (_) @type declarator: [(_) @instance (_ declarator: (_) @instance)])
  (parameter_declaration type: (_) @type declarator: [(_) @instance (_ declarator: (_) @instance)])]
  (#not-eq? @type "auto"))
(declaration type: (_) @type declarator: (init_declarator value: (initializer_list) @instance))
(type_definition type: (_) @value declarator: [(type_identifier) @alias (pointer_declarator declarator: (_) @alias)])
[(struct_specifier name: (_) @value) (union_specifier name: (_) @value) (type_descriptor type: (_) @value)] @alias
(_ !name body: (field_declaration_list) @self.class @value) @alias
[(pointer_expression argument: (_) @value) (parenthesized_expression (_) @value)] @alias
[(cast_expression type: (_) @type) (compound_literal_expression type: (_) @type value: (_) @instance)] @instance
(call_expression function: (_) @callee) @call
