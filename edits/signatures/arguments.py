"""Works out a call's new arguments from its old ones. It handles text, and no trees."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from ...languages.language import Language
from .parameters import Parameters, is_ambiguous, origins_of

BLANK = "\0"  # It marks an argument that only the user can supply, and is followed by its parameter's name.

Outcome = list[str] | Literal["unrelated", "unknown"]
"""A call is unrelated if it does not fit the old parameters, and unknown if only the user can tell what it needs."""


class Argument(NamedTuple):
    text: str
    keyword: str = ""
    spread: Literal["", "positional", "keywords"] = ""


class _Bound(NamedTuple):
    by_parameter: dict[int, Argument]
    rest: list[Argument]  # those that `*args` takes
    has_other_keywords: bool  # for `**kwargs`


def new_arguments(
    arguments: Sequence[Argument], old: Parameters, new: Parameters, language: Language, has: Callable[[str], bool]
) -> Outcome:
    """`has` tells whether a variable of some name is in scope. The lists have no receiver unless the call passes it."""
    if isinstance(bound := _bind(arguments, old), str):
        return bound
    if is_ambiguous(old, new):
        return "unknown"
    if bound.has_other_keywords and not any(parameter.kind == "rest keywords" for parameter in new):
        return "unknown"
    ordered: list[str] = []
    added_keywords: list[str] = []
    keywords: dict[Argument, str] = {}
    gaps = 0  # the parameters since the last positional argument that got none
    for parameter, origin in zip(new, origins_of(old, new), strict=True):
        argument = None if origin is None else bound.by_parameter.get(origin)
        if parameter.kind in ("separator", "rest keywords"):
            continue
        if parameter.kind == "rest":
            values = [extra.text for extra in bound.rest]
        elif argument is not None and argument.keyword:
            if parameter.kind == "positional":
                return "unknown"
            keywords[argument], values = parameter.name + argument.text.removeprefix(argument.keyword), []
        elif argument is not None:
            values = [argument.text]
        elif parameter.is_optional:
            values = []
        else:
            values = [parameter.name if has(parameter.name) else BLANK + parameter.name]
        if not values:
            gaps += 1
        elif parameter.kind == "keyword" or (gaps and parameter.kind == "either"):
            added_keywords.append(f"{values[0]}=" if values[0].startswith(BLANK) else f"{parameter.name}={values[0]}")
        elif gaps and not language.absent_argument:
            return "unknown"
        else:
            ordered, gaps = [*ordered, *[language.absent_argument] * gaps, *values], 0
    dropped = set(bound.by_parameter.values()) - keywords.keys()
    named = (argument for argument in arguments if argument.keyword and argument not in dropped)
    kept = [keywords.get(argument, argument.text) for argument in named]
    spread = [argument.text for argument in arguments if argument.spread == "keywords"]
    return [*ordered, *kept, *added_keywords, *spread]


def _bind(arguments: Sequence[Argument], parameters: Parameters) -> _Bound | Literal["unrelated", "unknown"]:
    kinds = [parameter.kind for parameter in parameters]
    slots = [at for at, kind in enumerate(kinds) if kind in ("receiver", "positional", "either")]
    positional = [argument for argument in arguments if not argument.keyword and argument.spread != "keywords"]
    if any(argument.spread for argument in positional[: len(slots)]):
        return "unknown"
    bound, rest = dict(zip(slots, positional, strict=False)), positional[len(slots) :]
    by_name = {parameter.name: at for at, parameter in enumerate(parameters) if kinds[at] in ("either", "keyword")}
    has_other_keywords = False
    for argument in (argument for argument in arguments if argument.keyword):
        if argument.keyword not in by_name:
            has_other_keywords = True
        elif bound.setdefault(by_name[argument.keyword], argument) is not argument:
            return "unrelated"
    if (rest and "rest" not in kinds) or (has_other_keywords and "rest keywords" not in kinds):
        return "unrelated"
    if any(at not in bound and not parameters[at].is_optional for at in (*slots, *by_name.values())):
        return "unknown" if any(argument.spread for argument in arguments) else "unrelated"
    return _Bound(bound, rest, has_other_keywords)
