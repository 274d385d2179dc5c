"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "note", "skip", "FAIL"]
    subject: str
    text: str  # of a failure, the cause and the cure
