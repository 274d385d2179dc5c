;;; imports

(import_statement (import_clause . (named_imports)) source: (string (string_fragment) @module)) @import
(import_clause . (named_imports (import_specifier name: (_) @name)))

; A default import does not say which definition it means, so it brings in everything.
(import_statement
  (import_clause . [(identifier) (namespace_import)])
  source: (string (string_fragment) @module)) @import

((variable_declarator
  value: [
    (call_expression function: (identifier) @_function arguments: (arguments . (string (string_fragment) @module)))
    (member_expression
      object: (call_expression
        function: (identifier) @_function
        arguments: (arguments . (string (string_fragment) @module))))
  ]) @import
  (#eq? @_function "require"))

(variable_declarator
  name: (object_pattern [(shorthand_property_identifier_pattern) @name (pair_pattern key: (_) @name)])
  value: (call_expression))

;;; definitions

(function_declaration name: (_) @name) @definition
(generator_function_declaration name: (_) @name) @definition
(class_declaration name: (_) @name) @definition
(export_statement declaration: (_)) @definition
(class_body (method_definition name: (_) @name) @definition)
(class_heritage (_) @base)

; A variable that only holds another module is no definition.
(program
  [
    (lexical_declaration (variable_declarator name: (identifier) @name) @_variable)
    (variable_declaration (variable_declarator name: (identifier) @name) @_variable)
  ] @definition
  (#not-match? @_variable "^[\\w$]+\\s*=\\s*require\\("))

(export_statement
  declaration: [
    (lexical_declaration (variable_declarator name: (identifier) @name))
    (variable_declaration (variable_declarator name: (identifier) @name))
  ])

; This covers `exports.area = function` and `Shape.prototype.area = function`.
(program
  (expression_statement
    (assignment_expression
      left: [(identifier) @name (member_expression property: (_) @name)]
      right: [(function_expression) (arrow_function) (class)])) @definition)

(function_declaration body: (_) @scope)
(function_expression body: (_) @scope)
(generator_function_declaration body: (_) @scope)
(generator_function body: (_) @scope)
(arrow_function body: (_) @scope)
(method_definition body: (_) @scope)
(class_static_block body: (_) @scope)

(comment) @omitted

;;; symbols

(program) @file
[(ERROR) (MISSING)] @error

(member_expression object: (this) property: (_) @use)
((assignment_expression left: (member_expression object: (_) @_class property: (_) @attribute))
  (#match? @_class "^[A-Z]"))

(export_statement "*" source: (string (string_fragment) @wildcard))
(export_statement "default" @exported)
(export_statement declaration: [(_ name: (_) @exported) (_ (variable_declarator name: (identifier) @exported))])
(export_specifier name: (_) @exported !alias)
(export_specifier alias: (_) @exported)
(namespace_export (_) @exported)
(export_statement declaration: (_ (variable_declarator name: [(object_pattern) (array_pattern)] @open.file)))

((identifier) @open.file (#eq? @open.file "exports"))
((member_expression object: (identifier) @open.file) (#eq? @open.file "module"))
((call_expression function: (member_expression) @open.class arguments: (arguments . (this)))
  (#match? @open.class "^Object\\.(assign|defineProp)"))
(assignment_expression left: (subscript_expression object: (this)) @open.class)
(decorator) @open.class
