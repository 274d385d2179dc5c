"""What a model family supplies."""

from collections.abc import Callable
from dataclasses import dataclass

from ..checkpoint import Checkpoint
from ..config import Config
from ..spec import Spec, Weights


@dataclass(frozen=True)
class Family:
    spec: Callable[[Config], Spec | None]
    """None for a variant that our decoder does not compute; transformers' class then runs it."""

    weights: Callable[[Spec, Checkpoint], Weights]

    end_tokens: tuple[str, ...] = ()
    """Tokens that end a document, for a family whose configs give wrong ids for them."""
