"""Chooses tokens from logits and turns them into text. Start at `sampler.py`, or at `drafting.py` for drafts."""
