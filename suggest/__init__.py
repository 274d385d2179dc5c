"""From a cursor and its snippets to a suggestion that is safe to insert."""
