"""Works out how to prompt a model and sample from it, from its files and its family's defaults."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .checkpoints.catalog import hub_name
from .checkpoints.config import Config, read_json
from .checkpoints.hub import ModelSource, tokenizer_folder
from .checks.examination import check_small_files
from .errors import ModelError
from .families import FAMILIES, GenerationDefaults
from .options import LoadOptions
from .prompts.base_models import is_base_qwen
from .prompts.chat_format import ChatFormat, NoChat
from .prompts.chat_templates import Template, model_template
from .prompts.prompt_format import PromptFormat
from .tokens.files import load_tokenizer
from .tokens.tokenizer import Tokenizer

_SAMPLING_RANGES = {"temperature": (0, 2), "top_k": (0, 1e9), "top_p": (1e-9, 1), "repetition_penalty": (1e-9, 1e9)}


class PromptFiles:
    """Reads the tokenizer and the settings that say how to prompt a model. Unlike the weights, they load quickly."""

    def __init__(self, source: ModelSource, folder: Path, config: Config, options: LoadOptions) -> None:
        self._config, self._generation = config, read_json(folder / "generation_config.json")
        family = FAMILIES.get(str(config.get("model_type")))
        self._defaults = GenerationDefaults() if family is None else family.defaults(config, self._generation)
        self._folders = tokenizer_folder(options.tokenizer or folder), folder
        self._system_prompt = options.system_prompt
        self.tokenizer = load_tokenizer(self._folders[0], self._defaults.appended_tokens, folder)
        if options.tokenizer is not None:
            check_small_files(self._folders[0], options.weights_cache)
        self._source = hub_name(source) if isinstance(source, str) else source

    def formats(
        self, vocab_size: int, window: int, template: Template | None
    ) -> tuple[PromptFormat, ChatFormat | NoChat, Mapping[str, float]]:
        """Gives the format for code, the format for chat, and chat's default sampling."""
        code = make_prompt_format(self.tokenizer, vocab_size, window, self._defaults, [self._generation, self._config])
        chat = make_chat_format(code, template, self._folders, self._defaults, self._system_prompt, self._is_base)
        return code, chat, chat_sampling(self._generation, self._defaults)

    def _is_base(self, template: Template) -> bool:
        return is_base_qwen(self._source, template.source, self.tokenizer, self._config, self._generation)


def make_prompt_format(
    tokenizer: Tokenizer, vocab_size: int, window: int, defaults: GenerationDefaults, configs: Sequence[Config]
) -> PromptFormat:
    """Builds the format for code. Its stop ids come from the family, else the first of `configs` that has any."""
    stated = (config.get("eos_token_id") for config in configs)
    listed = ([id_ for id_ in (ids if isinstance(ids, list) else [ids]) if type(id_) is int] for ids in stated)
    ends = next(filter(None, listed), None) or tokenizer.ids_of([tokenizer.end_name])
    ends = tokenizer.ids_of(defaults.end_tokens) if defaults.end_tokens else ends
    stop_ids = frozenset(id_ for id_ in ends if 0 <= id_ < vocab_size)
    start_ids = None if defaults.start_tokens is None else tokenizer.ids_of(defaults.start_tokens)
    return PromptFormat(tokenizer, vocab_size, window, stop_ids, start_ids, defaults.tags_language)


def make_chat_format(
    prompt_format: PromptFormat,
    chosen: Template | None,
    folders: Sequence[Path],
    defaults: GenerationDefaults,
    system_prompt: str | None,
    is_base: Callable[[Template], bool] = lambda template: False,
) -> ChatFormat | NoChat:
    """Builds the format for chat. A broken `chosen` template raises; a broken one of the model's only disables chat."""
    if chosen is not None:
        return ChatFormat(prompt_format, chosen, system_prompt)
    try:
        if template := model_template(folders, defaults.chat_template):
            if is_base(template):
                return NoChat(
                    "This is a base model, which cannot chat although it comes with a chat template. Start the server "
                    "with --chat-model and its Instruct version, or with --chat-template chatml if you tuned it."
                )
            return ChatFormat(prompt_format, template, system_prompt)
    except ModelError as error:
        return NoChat(str(error))
    return NoChat(
        "This is a base model, with no chat template. Start the server with --chat-model to add a model for chat, "
        "or with --chat-template if this one was tuned for it."
    )


def chat_sampling(generation: Config, defaults: GenerationDefaults) -> Mapping[str, float]:
    """Returns the publisher's sampling defaults for chat, under the field names of `Sampling`."""
    stated = {
        name: int(value) if name == "top_k" else value
        for name, (low, high) in _SAMPLING_RANGES.items()
        if isinstance(value := generation.get(name), int | float) and low <= value <= high
    }
    if "do_sample" in generation or stated:  # as transformers reads them: no sampling unless it is switched on
        stated["temperature"] = stated.get("temperature", 1.0) if generation.get("do_sample") else 0.0
    if type(limit := generation.get("max_new_tokens")) is int and limit > 0:
        stated["max_tokens"] = limit
    return {**defaults.chat_sampling, **stated}
