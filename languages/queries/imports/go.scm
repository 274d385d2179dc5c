(import_declaration (import_spec name: (_)? @alias path: (_ (_) @module)) @item) @statement
((import_declaration (import_spec_list (import_spec name: (_)? @alias path: (_ (_) @module)) @item)) @statement
  (#set! listed))

(package_clause) @preamble
