"""How much one request, and all of them together, may ask for."""

from dataclasses import asdict, dataclass
from string import Template
from typing import Any

MAX_CHOICES = 256  # of one request: its prompts times `n`


@dataclass(frozen=True)
class Limits:
    """Each field is the setting of the same name."""

    max_waiting: int = 32
    max_body_mib: int = 4
    max_json_depth: int = 32
    max_n: int = 16
    max_stops: int = 32
    max_stop_chars: int = 256
    max_snippets: int = 64  # This covers `extra.references`. Other clients' snippets are cut to `MAX_SNIPPETS`.

    def exceeded(self, fields: dict[str, Any]) -> str | None:
        """Gives the name of a field that is past its limit. It runs before validation, so any type may turn up."""
        for name in ("n", "n_cmpl"):
            if isinstance(count := fields.get(name), int | float) and count > self.max_n:
                return name
        prompts = fields.get("prompt")
        if isinstance(prompts, list) and len(prompts) > MAX_CHOICES and not {str, list}.isdisjoint(map(type, prompts)):
            return "prompt"
        stops = stop if isinstance(stop := fields.get("stop", []), list) else [stop]
        longest = max((len(text) for text in stops if isinstance(text, str)), default=0)
        if len(stops) > self.max_stops or longest > self.max_stop_chars:
            return "stop"
        references = extra.get("references") if isinstance(extra := fields.get("extra"), dict) else None
        return "extra" if isinstance(references, list) and len(references) > self.max_snippets else None

    def with_values(self, description: str) -> str:
        """Fills in the placeholders, such as `$max_n`, by which a field's description refers to a limit."""
        return Template(description).safe_substitute(asdict(self))
