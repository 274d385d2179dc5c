"""How much this user wants to see. The language server sends it along, so it also holds on a team's server."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preferences:
    min_confidence: float | None = None  # None leaves it to the server
    is_ask_only: bool = False
    skips_comments: bool = False
