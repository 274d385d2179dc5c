"""One record for each language, grouped by resemblance. Each module lists its records in `LANGUAGES`."""

from ..language import Language
from . import c_family, compiled, data, functional, markup, python, scripting, web

# Signatures are tried in this order, and the one for all C-like languages is the vaguest.
LANGUAGES: tuple[Language, ...] = tuple(
    language
    for module in (python, scripting, compiled, web, markup, data, functional, c_family)
    for language in module.LANGUAGES
)
