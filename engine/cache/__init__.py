"""The prefix cache: which page of the runner holds which tokens. Start at `prefix_cache.py`.

`radix_tree.py` finds a prompt's pages, `sequence.py` is one job's hold on them, and `moves.py` finds moved text.
"""
