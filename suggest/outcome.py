"""What the pipeline reports about a suggestion, in the last piece of its stream."""

from dataclasses import dataclass

from ..engine.backend import Finish
from ..protocol import Reason


@dataclass(frozen=True)
class Outcome(Finish):
    empty_reason: Reason | None = None  # why there is no text
    confidence: float | None = None  # the estimated chance that the text is right
    withheld: str = ""  # the sure start, if it was too short to show
    replaced: str = ""  # the characters after the cursor whose place the text takes


def outcome_of(finish: Finish | None) -> Outcome:
    """Takes a last piece's `finish`. That of a raw generation has nothing to report beyond its reason."""
    assert finish is not None
    return finish if isinstance(finish, Outcome) else Outcome(finish.reason)
