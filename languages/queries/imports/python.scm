(import_statement name: (dotted_name) @module @item) @statement
(import_statement name: (aliased_import name: (_) @module alias: (_) @alias) @item) @statement
(import_from_statement module_name: (_) @module name: (dotted_name) @imported @item) @statement
(import_from_statement module_name: (_) @module name: (aliased_import name: (_) @imported alias: (_) @alias) @item) @statement
((import_from_statement module_name: (_) @module (wildcard_import) @item) @statement (#set! imported "*"))
(future_import_statement "__future__" @module name: (_) @imported @item) @statement

(module (expression_statement . (string) .) @preamble)
