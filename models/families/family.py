"""Defines what each model family supplies: its architecture, a reader for its weights and its prompt defaults."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..checkpoints.checkpoint import Checkpoint
from ..checkpoints.config import Config
from ..spec import Spec, Weights


@dataclass(frozen=True)
class GenerationDefaults:
    """Holds the prompt and sampling settings that a family's published files omit or state wrongly."""

    start_tokens: tuple[str, ...] | None = None  # None leaves it to the tokenizer
    end_tokens: tuple[str, ...] = ()  # in place of the config's ids
    appended_tokens: tuple[str, ...] = ()  # control tokens that follow a SentencePiece vocabulary
    tags_language: bool = False  # whether a prompt begins with a comment that names the language
    chat_template: str | None = None  # a built-in name, for a checkpoint with no template of its own
    chat_sampling: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Family:
    spec: Callable[[Config], Spec | None]  # gives None for a variant that only transformers can run
    weights: Callable[[Spec, Checkpoint], Weights]
    defaults: Callable[[Config, Config], GenerationDefaults] = lambda config, generation_config: GenerationDefaults()
    # Values for the fields that the config may omit and no shape shows, the likeliest first. A trial chooses one.
    guesses: Callable[[Spec, Checkpoint], Sequence[Config]] = lambda spec, checkpoint: ()
