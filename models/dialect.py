"""Lays a request out as the token ids that a model expects, within its window."""

from collections.abc import Sequence
from dataclasses import dataclass

from .errors import PromptError
from .tokenizer import Tokenizer
from .truncation import fit

_MAX_HEALED_TOKENS = 6  # each one costs a forward step


@dataclass(frozen=True)
class Prompt:
    ids: tuple[int, ...]  # never empty
    token_count: int  # the length before healing, which is what usage reports
    forced: bytes = b""  # what healing took off the end: the output must begin with it, and omits it
    dropped_chars: int = 0  # cut from the start to fit the window


@dataclass(frozen=True)
class Dialect:
    """Plain continuation of a text."""

    tokenizer: Tokenizer
    vocab_size: int
    window: int
    stop_ids: frozenset[int]

    def text_prompt(self, text: str, max_tokens: int, *, heal: bool = True) -> Prompt:
        """Keeps the end of the text, leaving room for `max_tokens` or an eighth of the window if less."""
        start_ids = self.tokenizer.start_ids
        budget = self.window - min(max_tokens, self.window // 8) - len(start_ids)
        dropped, own_ids = fit(text, self.tokenizer, budget, spacing_chars=self.window // 4)
        ids = self._checked([*start_ids, *own_ids])
        kept = len(ids) - (self._unsettled_tokens(text, own_ids) if heal else 0)
        context = ids[:kept] or self._blank_page()
        if not context:
            return Prompt(ids, len(ids), dropped_chars=dropped)
        return Prompt(context, len(ids), self.tokenizer.vocabulary.join(ids[kept:]), dropped)

    def exact_prompt(self, prompt: str | Sequence[int], max_tokens: int) -> Prompt:
        """The whole prompt as it stands, for callers who score it or chose its tokens."""
        if isinstance(prompt, str):
            dropped, own_ids = fit(prompt, self.tokenizer, self.window, spacing_chars=self.window)
            ids = self._checked([*self.tokenizer.start_ids, *own_ids])
        else:
            dropped, ids = 0, self._checked(prompt)
        if dropped or len(ids) + min(max_tokens, 1) > self.window:
            raise PromptError(
                f"The prompt leaves no room in the window of {self.window} tokens, and token ids and "
                "echoed prompts are never cut. Send a shorter one."
            )
        return Prompt(ids, len(ids))

    def _checked(self, ids: Sequence[int]) -> tuple[int, ...]:
        if ids and not 0 <= min(ids) <= max(ids) < self.vocab_size:
            raise PromptError(
                f"The prompt has a token id outside 0 to {self.vocab_size - 1}. Use the model's own tokenizer."
            )
        if not ids and not self._blank_page():
            raise PromptError("The prompt is empty, and this model has no token to start from. Send some text.")
        return tuple(ids) or self._blank_page()

    def _blank_page(self) -> tuple[int, ...]:
        """What precedes a document in training: its start token, or else the end of the one before."""
        return self.tokenizer.start_ids or tuple(sorted(self.stop_ids)[:1])

    def _unsettled_tokens(self, text: str, ids: list[int]) -> int:
        """How many of the last tokens might be different once the user has typed on."""
        vocabulary = self.tokenizer.vocabulary
        word = self.tokenizer.last_word(text)
        if 0 < len(word) <= _MAX_HEALED_TOKENS and ids[-len(word) :] == word:
            count = len(word)
        else:  # no usable word: go back as far as one token could reach from there past the cursor
            counts = range(min(len(ids), _MAX_HEALED_TOKENS), 0, -1)
            count = next((n for n in counts if vocabulary.extending(vocabulary.join(ids[-n:])).size), 0)
        removed = ids[len(ids) - count :]
        forced = vocabulary.join(removed)
        # Some tokenizers drop or rewrite characters, and most add at most a space before the text.
        is_verbatim = all(map(vocabulary.text, removed)) and f" {text[-len(forced) :]}".encode().endswith(forced)
        return count if is_verbatim else 0
