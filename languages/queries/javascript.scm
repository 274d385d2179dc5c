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

(class_declaration name: (_) @name) @class
(class) @class
((class_heritage (_) @base) (#not-match? @base "^implements\\b"))
(class_body [(_ name: (_) @member) (_ property: (_) @member)])
(assignment_expression left: (member_expression object: (this) property: (_) @member))
(member_expression object: (this) property: (_) @use)
((assignment_expression left: (member_expression object: (_) @_class property: (_) @attribute))
  (#match? @_class "^[A-Z]"))

; Each of these has a `this` of its own, of which nothing is known.
[(function_declaration) (function_expression) (generator_function_declaration) (generator_function)] @class @open
(object (method_definition) @class @open)

(arrow_function) @function
(class_body (method_definition) @function)

(variable_declarator name: (identifier) @binding)
(arrow_function parameter: (identifier) @binding)
(for_in_statement left: (identifier) @binding)
(catch_clause parameter: (identifier) @binding)
(shorthand_property_identifier_pattern) @binding
(pair_pattern value: (identifier) @binding)
(array_pattern (identifier) @binding)
(formal_parameters (_) @parameter)

(import_statement source: (string (string_fragment) @module)) @import
(export_statement source: (string (string_fragment) @module)) @import
(import_specifier name: (_) @imported @local !alias)
(import_specifier name: (_) @imported alias: (_) @local)
(namespace_import (identifier) @local)
(export_statement (export_clause (export_specifier name: (_) @imported @local !alias)) source: (_))
(export_statement (export_clause (export_specifier name: (_) @imported alias: (_) @local)) source: (_))
(export_statement "*" @wildcard)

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
