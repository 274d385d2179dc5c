"""The CPU runner for int8 and int4. `graph.py` builds the graph, `converted.py` caches it and `runner.py` runs it."""
