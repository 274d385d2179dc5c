"""From a document or a conversation to the ids that a model expects."""
