"""Reads GGUF, the format of llama.cpp and Ollama.

`header.py` turns a file's header into the config and tokenizer files of a Hugging Face folder, so that the rest of
Foretype needs no second way to read those. `checkpoint.py` reads the tensors, `adapter.py` those of a LoRA adapter, and
`ollama.py` finds Ollama's files.
"""
