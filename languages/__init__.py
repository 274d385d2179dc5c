"""Everything that Foretype knows about programming languages. No other folder names a language.

`language.py` says what a record holds, `records/` has one for each language, and `registry.py` finds a file's record.
`queries/` has the tree-sitter queries that find definitions, imports and symbols.
"""
