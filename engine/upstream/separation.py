"""Keeps the prompts of different API keys apart in an upstream's prefix cache.

A shared cache answers sooner when someone has sent the same start before, so one member could test guesses at what
another has sent. Only some upstreams have a field against that. But no prefix cache can share two prompts that begin
differently, so each key's prompts begin with a short document of their own, which is a number.
"""

import hmac
import secrets

from ...models.prompts.prompt_format import PromptFormat

_DIGITS = 10
LEAD_TOKENS = _DIGITS + 4  # the most that a lead takes of the window


class KeySeparation:
    def __init__(self, prompt_format: PromptFormat) -> None:
        self._prompt_format = prompt_format
        self._secret = secrets.token_bytes()

    def fields(self, owner: str) -> dict[str, object]:
        """vLLM keeps a cache for each salt. llama.cpp can be set to reuse text that has moved, which this turns off."""
        return {"cache_salt": self._salt(owner), "n_cache_reuse": 0} if owner else {}

    def lead(self, owner: str) -> tuple[int, ...]:
        """Gives the tokens that go between the start tokens and the prompt.

        They end as a document does in training, so the model takes the prompt for the start of the next one.
        """
        if not owner:
            return ()
        tokenizer, start = self._prompt_format.tokenizer, self._prompt_format.start_ids
        number = f"{int(self._salt(owner), 16) % 10**_DIGITS:0{_DIGITS}}"
        end = tokenizer.ids_of(["<|endoftext|>"]) or tokenizer.ids_of([tokenizer.end_name])
        if not end:
            return tuple(tokenizer.encode(f"{number}\n\n"))
        return (*tokenizer.encode(number), *end, *start)

    def _salt(self, owner: str) -> str:
        return hmac.new(self._secret, owner.encode(), "sha256").hexdigest()
