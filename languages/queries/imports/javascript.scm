((import_statement (import_clause (identifier) @alias @item) source: (string (_) @module)) @statement
  (#set! imported "default"))
(import_statement (import_clause (namespace_import (_) @alias) @item) source: (string (_) @module)) @statement
(import_statement
  (import_clause (named_imports (import_specifier name: (_) @imported alias: (_)? @alias) @item))
  source: (string (_) @module)) @statement
(import_statement . source: (string (_) @module) @item) @statement

((export_statement
  (export_clause (export_specifier name: (_) @imported alias: (_)? @alias) @item)
  source: (string (_) @module)) @statement
  (#set! reexport))
((export_statement "*" @item source: (string (_) @module)) @statement (#set! imported "*") (#set! reexport))

(export_specifier name: (_) @exported alias: (_)? @alias)
((export_statement declaration: [(_ name: (_) @exported) (_ (variable_declarator name: (identifier) @exported))]) @_whole
  (#not-match? @_whole "export\\s+default\\b"))
((export_statement "default" declaration: (_ name: (_) @exported)) (#set! default))
((export_statement "default" value: (identifier) @exported) (#set! default))

(hash_bang_line) @preamble
(program (expression_statement . (string) .) @preamble)
