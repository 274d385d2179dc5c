"""Tells what each name in a file refers to. `languages/queries/locals/` has the rules, as one query for each language.

Start at `scopes.py`. `marks.py` runs the query, `occurrences.py` finds names, `members.py` follows types, and
`doubts.py` says when a result is not safe to act on.
"""
