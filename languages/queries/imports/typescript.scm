; inherits: javascript

[(import_statement "type") (import_specifier "type")] @type
