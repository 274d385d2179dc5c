;;; imports

(import_statement name: [(dotted_name) @import @module (aliased_import name: (_) @import @module)])

(import_from_statement module_name: (_) @module) @import

; Each name may be a module itself.
(import_from_statement name: [(dotted_name) @name @import @module (aliased_import name: (_) @name @import @module)])

;;; definitions

(function_definition name: (_) @name body: (_) @scope) @definition
(class_definition name: (_) @name) @definition
(decorated_definition) @definition
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @definition

(module
  (expression_statement (assignment left: [(identifier) @name (pattern_list (identifier) @name)])) @definition)
(class_definition body: (block (expression_statement (assignment left: (identifier) @name)) @definition))
(class_definition superclasses: (argument_list (_) @base))

(comment) @omitted
(class_definition body: (block . (expression_statement (string)) @omitted))

;;; symbols

(module) @file
[(ERROR) (MISSING)] @error

(dictionary_splat_pattern) @open
(global_statement (identifier) @global)
(import_from_statement module_name: (_) @wildcard (wildcard_import))
(assignment left: (attribute attribute: (_) @member))
(pattern_list (attribute attribute: (_) @member))
((keyword_argument name: (_) @_keyword value: (string (string_content) @binding)) (#eq? @_keyword "alias"))
((assignment left: (attribute object: (identifier) @_class attribute: (_) @attribute)) (#match? @_class "^_*[A-Z]"))
((assignment left: (identifier) @_slots right: (_ (string (string_content) @member))) (#eq? @_slots "__slots__"))

((attribute object: (identifier) @_object attribute: (_) @use) (#eq? @_object "self"))

; Any other decorator may change a function's parameters or a class's members.
((decorated_definition (decorator) @_decorator definition: (_ name: (_) @open))
  (#not-match? @_decorator
    "^@(\\w+\\.)?(abstractmethod|(async)?contextmanager|classmethod|final|override|staticmethod)\\b")
  (#not-match? @_decorator "^@(\\w+\\.)?(dataclass|define|frozen|total_ordering)\\b"))

((class_definition name: (_) @open) (#match? @open "(?i)mixin"))
((function_definition name: (_) @open.class) (#any-of? @open.class "__getattr__" "__getattribute__"))
((call function: (identifier) @open.class arguments: (argument_list . (identifier) @_object))
  (#any-of? @open.class "setattr" "vars" "hasattr")
  (#any-of? @_object "self" "cls"))
((attribute attribute: (_) @open.class) (#any-of? @open.class "__dict__" "__setattr__"))
((function_definition name: (_) @open.file parameters: (parameters . (_) .)) (#eq? @open.file "__getattr__"))
((call function: (identifier) @open.file) (#any-of? @open.file "globals" "exec"))
((subscript value: (attribute) @open.file) (#eq? @open.file "sys.modules"))
