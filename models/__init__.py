"""Loads a model: its tokenizer, its prompt format and a runner for its weights. Start at `loading.py`.

`checkpoints/` reads its files, `checks/` refuses damaged ones, `families/` maps them onto the decoder in `spec.py`, and
`runners/` computes that. `prompts/` and `tokens/` turn text into token ids.
"""
