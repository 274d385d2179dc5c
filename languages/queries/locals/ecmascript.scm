; This is what JavaScript and TypeScript share.

[(identifier) (shorthand_property_identifier) (shorthand_property_identifier_pattern)] @reference.value
(statement_identifier) @reference.label
((comment) @template @reference.value
  (#match? @template "^/\\*\\*")
  (#set! pattern "@param +(?:[{].*?[}] +)?\\[?(?P<name>[\\w$]+)")
  (#set! documents))

[
  (function_declaration) (function_expression) (generator_function_declaration) (generator_function)
  (arrow_function) (method_definition) (class_static_block)
] @function @scope.function
[(function_declaration name: (_) @name @outer) (generator_function_declaration name: (_) @name @outer)] @function
(method_definition name: (_) @name @outer) @function
[
  (function_declaration "async") (function_expression "async") (generator_function_declaration "async")
  (generator_function "async") (arrow_function "async") (method_definition "async")
] @async
[(await_expression) (for_in_statement "await")] @await
[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body)] @scope
[(class_declaration name: (_) @name) (class name: (_) @name) (class)] @class
[(class_declaration (class_heritage (_) @base)) (class (class_heritage (_) @base))] @class
(class_body) @scope.class

(array_pattern (_) @part)
(object_pattern (_) @part)
(rest_pattern (_) @part)
(pair_pattern value: (_) @part)
(assignment_pattern left: (_) @part)
(object_assignment_pattern left: (_) @part)

(lexical_declaration (variable_declarator name: (_) @definition.value))
(variable_declaration (variable_declarator name: (_) @definition.value) (#set! hoisted))
(for_in_statement kind: ["let" "const"] left: (_) @definition.value)
(for_in_statement kind: "var" left: (_) @definition.value (#set! hoisted))
(catch_clause parameter: (_) @definition.value)
(formal_parameters (_) @definition.value)
(arrow_function parameter: (_) @definition.value)
(function_declaration name: (_) @definition.value)
(generator_function_declaration name: (_) @definition.value)
(function_expression name: (_) @definition.value)
(generator_function name: (_) @definition.value)
(class_declaration name: (_) @definition.value.type)
(class name: (_) @definition.value.type) @in
(labeled_statement label: (_) @definition.label) @in

(lexical_declaration kind: "const" (variable_declarator name: (_) @constant))
(for_in_statement kind: "const" left: (_) @constant)
(assignment_expression left: (_) @assigned)
(augmented_assignment_expression left: (_) @assigned)
(update_expression argument: (_) @assigned)
(for_in_statement !kind left: (_) @assigned)
(assignment_expression left: (member_expression property: (_) @mutated))
(augmented_assignment_expression left: (member_expression property: (_) @mutated))
(update_expression argument: (member_expression property: (_) @mutated))
(lexical_declaration kind: "const" (variable_declarator name: (_) @invalid !value))

(import_clause (identifier) @definition.value.type (#set! import) (#set! alias))
(import_statement (import_clause (namespace_import (_) @definition.value.type)) source: (string (_) @module))
(import_statement
  (import_clause
    (named_imports
      [
        (import_specifier name: (_) @definition.value.type @imported !alias)
        (import_specifier name: (_) @imported alias: (_) @definition.value.type)
      ]))
  source: (string (_) @module))
(import_statement
  (import_clause (named_imports (import_specifier name: (_) @reference.import @imported alias: (_))))
  source: (string (_) @module))
((variable_declarator name: (object_pattern) @definition.value value: (call_expression function: (_) @_function))
  (#eq? @_function "require")
  (#set! import))
(export_statement value: (identifier) @reference.value.type)
(export_specifier name: (_) @reference.value.type)
(export_specifier alias: (_) @ignore)
(export_specifier name: (_) @shorthand !alias (#set! variable "{new} as {old}"))
(export_statement
  (export_clause
    [
      (export_specifier name: (_) @definition.export @imported !alias)
      (export_specifier name: (_) @reference.import @imported alias: (_) @definition.export)
    ])
  source: (string (_) @module))
(namespace_export (_) @ignore)

; Two methods of one name are a static one and another, unless they are a getter and a setter.
(method_definition name: [(property_identifier) (private_property_identifier)] @definition.member (#set! overloads))
(method_definition ["get" "set"] name: [(property_identifier) (private_property_identifier)] @definition.member)
(object (method_definition name: (property_identifier) @reference.member)) @object
(member_expression object: (_) @object property: (_) @reference.member @value) @alias
(assignment_expression left: (member_expression object: (this) @object property: (_) @definition.member))
(object (pair key: (property_identifier) @reference.member)) @object
(object_pattern (pair_pattern key: (property_identifier) @reference.member)) @object
(object (shorthand_property_identifier) @key.member) @object
(object_pattern
  [(shorthand_property_identifier_pattern) @key.member (_ left: (shorthand_property_identifier_pattern) @key.member)]) @object
([(shorthand_property_identifier) (shorthand_property_identifier_pattern)] @shorthand
  (#set! variable "{old}: {new}")
  (#set! key "{new}: {old}"))

(this) @self
[(function_declaration) (function_expression) (generator_function_declaration) (generator_function)] @detached
(object (method_definition) @detached)
(call_expression function: (_) @callee) @call
(new_expression constructor: (_) @type) @instance
(parenthesized_expression . (_) @value .) @alias
(variable_declarator name: (_) @alias value: (_) @value)
(assignment_expression left: (member_expression property: (_) @alias) right: (_) @value)
(return_statement (object) @result)
(super) @super @reference.super

[(function_declaration name: (_) @signature parameters: (_) @parameters) (method_definition name: (_) @signature parameters: (_) @parameters)]
(generator_function_declaration name: (_) @signature parameters: (_) @parameters)
(variable_declarator name: (identifier) @signature value: (_ parameters: (_) @parameters))
(pair key: (property_identifier) @signature value: (_ parameters: (_) @parameters))
(call_expression function: [(identifier) @called (super) @called (member_expression property: (_) @called)] arguments: (arguments) @arguments)
(new_expression constructor: [(identifier) @called (member_expression property: (_) @called)] arguments: (_) @arguments)
(spread_element) @argument.spread
