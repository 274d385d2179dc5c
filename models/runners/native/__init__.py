"""The CPU runner for int8 and int4.

`runner.py` runs a step with one call to the C code in `kernels/`, which starts at `decoder.c`. Before that,
`convert.py` quantises the weights, `converted.py` keeps them on disk, and `mapped_file.py` reads them from there.
"""
