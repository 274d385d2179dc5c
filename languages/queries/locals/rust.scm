; Methods, associated constants and variants are in the namespace `item`, which no bare name can reach.
(identifier) @reference.value
(type_identifier) @reference.type

[(function_item name: (_) @name @outer) (function_signature_item name: (_) @name @outer)] @function @scope.function
(function_item return_type: (_) @type) @function
[(closure_expression) (async_block)] @function @scope.function
[(function_item (function_modifiers "async")) (closure_expression "async") (async_block)] @async
(await_expression) @await
[(block) (match_arm) (while_expression) (for_expression) (function_type)] @scope
(if_expression alternative: (_)? @outer) @scope

[(struct_item name: (_) @name) (union_item name: (_) @name) (enum_item name: (_) @name)] @class
[(enum_variant name: (_) @name) (trait_item name: (_) @name) (mod_item name: (_) @name)] @class
(impl_item type: [(type_identifier) @name (generic_type type: (type_identifier) @name)]) @class
[(impl_item trait: (_) @base) (trait_item bounds: (trait_bounds (_) @base))] @class
[(field_declaration_list) (enum_variant_list)] @scope.class
[(impl_item body: (_) @scope.class) (trait_item body: (_) @scope.class) (mod_item body: (_) @scope.class)]

[(tuple_pattern (_) @part) (slice_pattern (_) @part) (or_pattern (_) @part) (captured_pattern (_) @part)]
[(ref_pattern (identifier) @part) (mut_pattern (identifier) @part) (ref_pattern (mut_pattern) @part)]
(reference_pattern (_) @part)
(tuple_struct_pattern type: (_) (_) @part)
(struct_pattern (field_pattern) @part)
[(field_pattern pattern: (_) @part) (field_pattern name: (shorthand_field_identifier) @part)]
(parameter pattern: (_) @part)

(let_declaration pattern: (_) @definition.value (#set! shadows)) @after
(let_condition pattern: (_) @definition.value (#set! shadows)) @after
(for_expression pattern: (_) @definition.value value: (_) @after)
(match_pattern . (_) @definition.value)
[(parameters (parameter) @definition.value) (closure_parameters (_) @definition.value)]
; In a pattern, a name with a capital is a constant or a variant.
((identifier) @reference.value (#match? @reference.value "^[A-Z]"))
[(lifetime (identifier) @reference.lifetime) (label (identifier) @reference.label)]
[(mutable_specifier) (self)] @ignore

; Of two variables under `#[cfg]`, either may be the one that is compiled.
(block (attribute_item) @_attribute . (let_declaration pattern: (_) @unknown.value) (#match? @_attribute "^#.cfg\\("))

; Without `mut`, a variable may be assigned only if it had no value.
((let_declaration pattern: (identifier) @constant value: (_)) @_let (#not-match? @_let "^let\\s+mut\\b"))
((parameter pattern: (identifier) @constant) @_parameter (#not-match? @_parameter "^mut\\b"))
(const_item name: (_) @constant)
[(assignment_expression left: (_) @assigned) (compound_assignment_expr left: (_) @assigned)]
(reference_expression (mutable_specifier) value: (identifier) @assigned)
[(field_expression value: (_) @mutated) (index_expression . (_) @mutated) (token_tree (identifier) @mutated)]

[(function_item name: (_) @definition.value) (function_signature_item name: (_) @definition.value)]
[(const_item name: (_) @definition.value) (static_item name: (_) @definition.value)]
[(struct_item name: (_) @definition.type) (union_item name: (_) @definition.type)
 (enum_item name: (_) @definition.type)]
[(trait_item name: (_) @definition.type) (type_item name: (_) @definition.type) (mod_item name: (_) @definition.type)]
[(struct_item name: (_) @definition.type.value !body)
 (struct_item name: (_) @definition.type.value body: (ordered_field_declaration_list))]
(field_declaration name: (_) @definition.member)
(enum_variant name: (_) @definition.item)
(associated_type name: (_) @definition.item)
(impl_item body: (_ (_ name: (_) @definition.item)) (#set! overloads))
(trait_item body: (_ (_ name: (_) @definition.item)))
(_ type_parameters: (type_parameters (type_parameter name: (_) @definition.type))) @in
(_ type_parameters: (type_parameters (const_parameter name: (_) @definition.value.type))) @in
(_ type_parameters: (type_parameters (lifetime_parameter name: (lifetime (_) @definition.lifetime)))) @in
[(for_expression (label (_) @definition.label)) (while_expression (label (_) @definition.label))] @in
[(loop_expression (label (_) @definition.label)) (block (label (_) @definition.label))] @in
(for_lifetimes (lifetime (_) @unknown.lifetime))
(type_binding name: (_) @ignore)
; A constant that is an argument of a type looks like a type.
((type_arguments (type_identifier) @reference.type.value) (#match? @reference.type.value "^[A-Z][A-Z\\d_]+$"))

[(scoped_identifier path: (identifier) @reference.type) (scoped_type_identifier path: (identifier) @reference.type)]
[(scoped_identifier !path name: (_) @ignore) (scoped_type_identifier !path name: (_) @ignore)]
(scoped_identifier path: (_) @object name: (_) @reference.item.value.type @value) @alias
(scoped_type_identifier path: (_) @object name: (_) @reference.item.type @value) @alias
[(struct_pattern type: (type_identifier) @reference.type) (visibility_modifier (identifier) @ignore)]
(field_expression value: (_) @object field: (field_identifier) @reference.member @value) @alias
(call_expression function: (field_expression value: (_) @object field: (field_identifier) @reference.item))
(generic_function function: (field_expression value: (_) @object field: (field_identifier) @reference.item))
(field_initializer_list (field_initializer field: (field_identifier) @reference.member)) @object
(field_initializer_list (shorthand_field_initializer (identifier) @key.member)) @object
(struct_pattern type: (_) @object (field_pattern name: (field_identifier) @reference.member))
(struct_pattern type: (_) @object (field_pattern name: (shorthand_field_identifier) @key.member))
([(shorthand_field_initializer (identifier) @shorthand) (field_pattern name: (shorthand_field_identifier) @shorthand)]
  @whole
  (#set! variable "{old}: {before}{new}")
  (#set! key "{new}: {before}{old}"))

[(scoped_use_list path: (identifier) @reference.type) (use_wildcard (identifier) @reference.type)]
(use_as_clause path: (identifier) @ignore)
([(use_list (identifier) @definition.value.type) (use_list (scoped_identifier name: (_) @definition.value.type))
  (use_declaration argument: [(identifier) @definition.value.type (scoped_identifier name: (_) @definition.value.type)])
  (use_as_clause alias: (_) @definition.value.type) (extern_crate_declaration (identifier) @definition.type)]
  (#set! import))
; These paths may lead back to this file.
(scoped_identifier path: [(super) (self)] name: (_) @unknown.value.type)
(scoped_type_identifier path: [(super) (self)] name: (_) @unknown.type)
(scoped_use_list path: [(super) (self)] list: (use_list (identifier) @unknown.value.type))

; A macro's arguments are only tokens. `_ . "x"` matches if nothing at all is between the two.
(token_tree [(identifier) (token_tree)] @part)
(token_tree ((identifier) @reference.value.type (#match? @reference.value.type "^[A-Z]")))
(token_tree _ @reference.type . "::" (#match? @reference.type "^[^\\W\\d]\\w*$"))
(token_tree _ @reference.macro . "!" . (token_tree) (#match? @reference.macro "^[^\\W\\d]\\w*$"))
(token_tree _ @_before . (identifier) @ignore (#any-of? @_before "." "::" "'" "#"))
(token_tree [(identifier) (self)] @object . _ @_dot . (identifier) @reference.member (#eq? @_dot "."))
(token_tree [(identifier) (self)] @object . "." . _ @reference.item . (token_tree) @_call (#match? @_call "^\\("))
(token_tree (identifier) @object . "::" . (identifier) @reference.item.value.type)
; The tokens may bind a name of their own, as a closure or a pattern does, or use it as a label.
(token_tree _ @_before . (identifier) @unknown.value (#any-of? @_before "let" "for" "fn" "ref"))
(token_tree ["let" "|" ","] . (mutable_specifier) . (identifier) @unknown.value . ["=" ":" "|" ","])
(token_tree ["(" "," "=" "[" "{"] . "|" . [(identifier) (token_tree)] @unknown.value)
(token_tree (identifier) @_move . "|" . [(identifier) (token_tree)] @unknown.value (#eq? @_move "move"))
(token_tree "," . [(identifier) (token_tree)] @unknown.value . "|")
(token_tree _ @unknown.value . ["=>" "=" ":"] (#match? @unknown.value "^[a-z_(\\[{]"))
((token_tree (token_tree) @unknown.value . "if") (#not-match? @unknown.value "^\\{"))
((token_tree (identifier) @_type . (token_tree _ @_before . _ @unknown.value.member . ["," "}"]) @_fields)
  (#match? @_type "^[A-Z]") (#match? @_fields "^\\{") (#any-of? @_before "{" ","))
((token_tree
  (identifier) @object . (token_tree _ @_before . (identifier) @reference.member . ":") @_fields)
  (#match? @object "^[A-Z]") (#match? @_fields "^\\{") (#any-of? @_before "{" ","))
; `P { x }` is a shorthand, unless the braces may be the block of `if a == P { x }`.
((token_tree (identifier) @_type . (token_tree _ @_before . _ @reference.value @shorthand . ["," "}"]) @_fields) @_all
  (#match? @_type "^[A-Z]") (#match? @_fields "^\\{") (#any-of? @_before "{" ",") (#match? @shorthand "^[a-z_]\\w*$")
  (#not-match? @_all "\\b(if|while|for|match|let)\\b|->|=>")
  (#set! variable "{old}: {new}")
  (#set! key "{new}: {old}"))
((token_tree (identifier) @object . (token_tree _ @_before . _ @key.member . ["," "}"]) @_fields)
  (#match? @object "^[A-Z]") (#match? @_fields "^\\{") (#any-of? @_before "{" ","))
[(macro_definition name: (_) @definition.macro) (macro_invocation macro: (identifier) @reference.macro)]
(macro_invocation macro: (scoped_identifier name: (_) @unknown.macro))
[(token_tree_pattern (identifier) @ignore) (token_repetition_pattern (identifier) @ignore)]
(token_repetition [(identifier) @unknown.value.type.member.item (token_tree) @part])

; Any macro may take a string as a format. The standard ones take the first, the second or the third argument.
(token_tree [(string_literal (string_content) @unknown.value) (raw_string_literal (string_content) @unknown.value)])
((string_content) @template
  (#set! pattern "\\{\\{[^{}]*|(?P<name>(?<=\\{)[^\\s{}:]+(?=\\s*[:}])|(?<=[:<^>+#0.])[A-Za-z_]\\w*(?=\\$[^{}]*\\}))"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree (_ (string_content) @ignore))
  (#match? @_macro "\\b(vec|e?print(ln)?|write(ln)?|format(_args)?|panic|(debug_)?assert(_eq|_ne)?|matches|concat)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree . (_ (string_content) @reference.value))
  (#match? @_macro "\\b(e?print(ln)?|format(_args)?|panic|todo|unreachable|unimplemented)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree . (_ (string_content) @reference.value))
  (#match? @_macro "\\b(anyhow|bail|trace|debug|info|warn|error)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree "," . (_ (string_content) @reference.value))
  (#match? @_macro "\\b(write(ln)?|(debug_)?assert|ensure)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree "," "," . (_ (string_content) @ignore))
  (#match? @_macro "\\b(write(ln)?|(debug_)?assert|ensure)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree "," "," . (_ (string_content) @reference.value))
  (#match? @_macro "\\b(debug_)?assert_(eq|ne)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree "," "," "," . (_ (string_content) @ignore))
  (#match? @_macro "\\b(debug_)?assert_(eq|ne)$"))
(token_tree [(string_literal) (raw_string_literal)] @in _ @_before . (identifier) @definition.value . "="
  (#eq? @_before ",") (#match? @in "\\{"))

(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree) @unknown.value.type.member.item
  (#match? @_macro "\\b(stringify|offset_of|concat_idents|paste|asm)$"))
(_ [(identifier) (scoped_identifier)] @_macro . "!" . (token_tree) @ignore (#match? @_macro "\\bcfg$"))
[(attribute (identifier) @ignore) (attribute arguments: (token_tree) @ignore)]

(self) @self
([(identifier) (type_identifier)] @self.class (#eq? @self.class "Self"))
(call_expression function: (_) @callee) @call
(struct_expression name: (_) @type body: (_) @instance) @instance
[(reference_type type: (_) @value) (generic_type type: (_) @value) (reference_expression value: (_) @value)] @alias
[(parenthesized_expression (_) @value) (generic_function function: (_) @value)] @alias
[(parameter pattern: (identifier) @instance type: (_) @type) (field_declaration name: (_) @instance type: (_) @type)]
(let_declaration pattern: (identifier) @instance type: (_) @type)
(let_declaration pattern: (identifier) @alias value: (_) @value)
