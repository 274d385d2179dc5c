"""The runner for GPUs, and the float32 reference. Start at `runner.py`; `decoder.py` is the model."""
