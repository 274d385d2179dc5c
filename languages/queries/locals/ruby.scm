; A bare word is a local if one has been assigned, and otherwise a call. Constants are types.
(identifier) @reference.value.method
(constant) @reference.type
(global_variable) @reference.global

([(method name: (_) @name @outer) (singleton_method name: (_) @name @outer)] @function @scope.function (#set! isolated))
((method name: (_) @_name) @constructor (#eq? @_name "initialize"))
(singleton_method object: (_) @outer)
[(block) (do_block) (lambda)] @scope
[(class name: (_) @name @outer) (module name: (_) @name @outer)] @class
(class superclass: (superclass (_) @base) @outer) @class
([(class) (module)] @scope.class (#set! inherits) (#set! isolated))
[(class body: (_) @scope) (module body: (_) @scope)]
((singleton_class) @scope (#set! isolated))
; These reach locals by their names, and a bare `super` passes keywords on.
([(method) (singleton_method)] @opaque
  (#match? @opaque "\\b(binding|local_variables|(instance_|class_|module_)?eval)\\b(?! *(do\\b|\\{|\\(&))"))
((_ parameters: (method_parameters (keyword_parameter))) @opaque (#match? @opaque "\\bsuper\\b(?!\\()"))
((call method: (_) @_method block: (_) @open @detached) (#match? @_method "^(instance|class|module)_(eval|exec)$"))
((call receiver: (_) @_class block: (_) @open @detached) (#any-of? @_class "Class" "Struct" "Module" "Data"))

[(left_assignment_list (_) @part) (destructured_left_assignment (_) @part) (rest_assignment (_) @part)]
[(optional_parameter name: (_) @part) (keyword_parameter name: (_) @part) (block_parameter name: (_) @part)]
[(splat_parameter name: (_) @part) (hash_splat_parameter name: (_) @part) (destructured_parameter (_) @part)]
[(array_pattern (_) @part) (find_pattern (_) @part) (hash_pattern (_) @part) (parenthesized_pattern (_) @part)]
[(alternative_pattern (_) @part) (as_pattern (_) @part) (keyword_pattern value: (_) @part)]
(keyword_pattern key: (hash_key_symbol) @part !value)

([(assignment left: (_) @definition.value) (operator_assignment left: (_) @definition.value)
  (for pattern: (_) @definition.value) (exception_variable (_) @definition.value)
  (in_clause pattern: (_) @definition.value) (match_pattern pattern: (_) @definition.value)
  (test_pattern pattern: (_) @definition.value)]
  (#set! implicit)
  (#set! ordered))
[(method_parameters (_) @definition.value) (block_parameters (_) @definition.value)
 (lambda_parameters (_) @definition.value)]
(method_parameters (keyword_parameter name: (_) @definition.value) (#set! parameter))
(binary left: (regex (string_content) @template @unknown.value) operator: "=~" (#set! pattern "\\(\\?<(?P<name>\\w+)>"))
; The patterns above also took in whatever is no local.
[(integer) (float) (nil) (true) (false) (self) (forward_parameter) (hash_splat_nil) (splat_parameter !name)] @ignore
(constant) @reference.type
(global_variable) @reference.global
(assignment left: (global_variable) @unknown.global)
([(assignment left: (constant) @definition.type @constant) (class name: (constant) @definition.type)
  (module name: (constant) @definition.type) (left_assignment_list (constant) @definition.type)]
  (#set! hoisted)
  (#set! shadows))
([(method name: (identifier) @definition.method)
  (singleton_method object: (self) name: (identifier) @definition.method)]
  (#set! hoisted)
  (#set! overloads))
(singleton_method object: [(identifier) (constant)] name: (_) @ignore)

; The name of `@size` is `size`, so that `attr_reader :size` can stop its rename.
([(instance_variable) (class_variable)] @template @self (#set! pattern "^@+(?P<name>.+)"))
[(instance_variable) @reference.member @object (class_variable) @reference.static @object]
[(assignment left: (instance_variable) @definition.member @object)
 (operator_assignment left: (instance_variable) @definition.member @object)
 (left_assignment_list (instance_variable) @definition.member @object)
 (assignment left: (class_variable) @definition.static @object)]
; A symbol may name a method, as in `private :name` or `send(:name)`.
([(simple_symbol) @template (bare_symbol (string_content) @template)] (#set! pattern "^:?@*(?P<name>\\w+[?!]?)"))
(simple_symbol) @unknown.method
(bare_symbol (string_content) @unknown.method.member)
((simple_symbol) @unknown.member.static (#match? @unknown.member.static "^:@"))
((call method: (_) @_method arguments: (_ (simple_symbol) @unknown.method.member)) (#match? @_method "attr"))
[(alias (identifier) @unknown.method) (undef (identifier) @unknown.method) (setter name: (_) @ignore)]

(call !receiver method: [(identifier) (constant)] @reference.method)
(call receiver: (_) @object method: [(identifier) (constant)] @reference.method)
(assignment left: (call method: (_) @ignore))
(operator_assignment left: (call method: (_) @unknown.method))
; The parser takes `a -1` and `a [1]` for calls, even if `a` is a local.
((call !receiver method: (identifier) @unknown.value.method arguments: (_) @_arguments)
  (#match? @_arguments "^[-+*&\\[/%<?]"))
(scope_resolution scope: (_) @object name: (constant) @reference.type @value) @alias
(scope_resolution !scope name: (_) @unknown.type)

(call method: (_) @callee arguments: (_ (pair key: (hash_key_symbol) @reference.value value: (_))))
((call receiver: (_) @callee method: (_) @_new arguments: (_ (pair key: (hash_key_symbol) @reference.value value: (_))))
  (#eq? @_new "new"))
(pair key: (hash_key_symbol) @reference.value.method !value)
((call method: (_) @callee arguments: (_ (pair key: (hash_key_symbol) @key.value !value))) (#not-eq? @callee "new"))
((call receiver: (_) @callee method: (_) @_new arguments: (_ (pair key: (hash_key_symbol) @key.value !value)))
  (#eq? @_new "new"))
([(pair key: (hash_key_symbol) @shorthand !value) (keyword_pattern key: (hash_key_symbol) @shorthand !value)] @whole
  (#set! variable "{old}: {new}")
  (#set! key "{new}: {old}"))

(self) @self
(call method: (_) @callee) @call
((call receiver: (_) @type method: (_) @_new) @instance (#eq? @_new "new"))
(assignment left: (identifier) @alias right: (_) @value)
