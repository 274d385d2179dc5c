"""The runner for GPUs, and the float32 reference. `decoder.py` is the model, and `runner.py` owns its KV cache."""
