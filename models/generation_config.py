"""Works out how to prompt a model and sample from it, from its files and its family's defaults."""

from collections.abc import Mapping
from pathlib import Path

from .checkpoints.catalog import hub_name
from .checkpoints.config import Config, read_json, stated_end_ids
from .checkpoints.hub import ModelSource, own_tokenizer, tokenizer_folder
from .checks.examination import check_small_files
from .errors import ModelError
from .families import FAMILIES, GenerationDefaults
from .options import LoadOptions
from .prompts.base_models import is_base_qwen
from .prompts.chat_format import ChatFormat, NoChat
from .prompts.chat_templates import Template, model_template
from .prompts.prompt_format import PromptFormat
from .tokens.files import load_tokenizer

_SAMPLING_RANGES = {"temperature": (0, 2), "top_k": (0, 1e9), "top_p": (1e-9, 1), "repetition_penalty": (1e-9, 1e9)}
_NO_TEMPLATE = NoChat(
    "This is a base model, with no chat template. Start the server with --chat-model to add a model for chat, "
    "or with --chat-template if this one was tuned for it."
)
_UNTRAINED_TEMPLATE = NoChat(
    "This is a base model, which cannot chat although it comes with a chat template. Start the server "
    "with --chat-model and its Instruct version, or with --chat-template chatml if you tuned it."
)


class PromptFiles:
    """Reads the tokenizer and the settings that say how to prompt a model. Unlike the weights, they load quickly."""

    def __init__(self, source: ModelSource, folder: Path, config: Config, options: LoadOptions) -> None:
        self._config, self._generation = config, read_json(folder / "generation_config.json")
        family = FAMILIES.get(str(config.get("model_type")))
        self._defaults = GenerationDefaults() if family is None else family.defaults(config, self._generation)
        self._folders = tokenizer_folder(options.tokenizer or own_tokenizer(source) or folder), folder
        self._system_prompt = options.system_prompt
        self.tokenizer = load_tokenizer(self._folders[0], self._defaults.appended_tokens, folder)
        if options.tokenizer is not None:
            check_small_files(self._folders[0], options.weights_cache)
        self._source = hub_name(source) if isinstance(source, str) else source

    def formats(
        self, vocab_size: int, window: int, template: Template | None
    ) -> tuple[PromptFormat, ChatFormat | NoChat, Mapping[str, float]]:
        """Gives the format for code, the format for chat, and chat's default sampling."""
        code = self._prompt_format(vocab_size, window)
        return code, self._chat_format(code, template), self._chat_sampling()

    def _prompt_format(self, vocab_size: int, window: int) -> PromptFormat:
        """Its stop ids come from the family, or else from the first of the model's files that has any."""
        tokenizer, defaults = self.tokenizer, self._defaults
        stated = stated_end_ids(self._generation) or stated_end_ids(self._config)
        ends = stated or tokenizer.ids_of([tokenizer.end_name])
        if defaults.end_tokens:
            ends = tokenizer.ids_of(defaults.end_tokens)
        stop_ids = frozenset(id_ for id_ in ends if 0 <= id_ < vocab_size)
        start_ids = None if defaults.start_tokens is None else tokenizer.ids_of(defaults.start_tokens)
        return PromptFormat(tokenizer, vocab_size, window, stop_ids, start_ids, defaults.tags_language)

    def _chat_format(self, code: PromptFormat, chosen: Template | None) -> ChatFormat | NoChat:
        """A broken `chosen` template raises. A broken one of the model's own only disables chat."""
        if chosen is not None:
            return ChatFormat(code, chosen, self._system_prompt)
        try:
            if (template := model_template(self._folders, self._defaults.chat_template)) is None:
                return _NO_TEMPLATE
            if is_base_qwen(self._source, template.source, self.tokenizer, self._config, self._generation):
                return _UNTRAINED_TEMPLATE
            return ChatFormat(code, template, self._system_prompt)
        except ModelError as error:
            return NoChat(str(error))

    def _chat_sampling(self) -> Mapping[str, float]:
        """Returns the publisher's sampling defaults for chat, under the field names of `Sampling`."""
        generation = self._generation
        stated: dict[str, float] = {}
        for name, (low, high) in _SAMPLING_RANGES.items():
            if isinstance(value := generation.get(name), int | float) and low <= value <= high:
                stated[name] = int(value) if name == "top_k" else value
        if "do_sample" in generation or stated:  # as transformers reads them: no sampling unless it is switched on
            stated["temperature"] = stated.get("temperature", 1.0) if generation.get("do_sample") else 0.0
        if type(limit := generation.get("max_new_tokens")) is int and limit > 0:
            stated["max_tokens"] = limit
        return {**self._defaults.chat_sampling, **stated}
