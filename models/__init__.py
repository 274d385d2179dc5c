"""From a checkpoint to a tokenizer, a dialect and a runner."""
