"""A codec adapts one kind of tokenizer file. What transformers calls special tokens are control tokens here."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

# Publishers often fail to mark these names as special, so a document that contains one would be encoded as that token.
CONTROL_NAME = re.compile(
    r"<[|\uff5c][^\s<>]+[|\uff5c]>|▁<(PRE|SUF|MID|EOT)>|<\[fim-[a-z]+\]>"
    r"|<(mask_[0-9]+|reserved_[0-9]+|sep|eo[hmtcr]|fim_[a-z]+|file_sep|repo_name|/?tool_call|/?tool_response)>"
)


class Codec(Protocol):
    texts: Sequence[bytes]  # by id; empty for a control token
    controls: Mapping[int, str]
    start_ids: tuple[int, ...] = ()
    # How the publisher's code treats the text beside a control token in a template.
    eats_space_before: Collection[int] = ()
    eats_space_after: Collection[int] = ()
    restarts_after_control: bool = True  # text after a control token is encoded as a new text, and may gain a space

    def encode(self, text: str) -> list[int]:
        """Encodes text. A control token's name in it is encoded as plain text, never as that token."""

    def last_word(self, text: str) -> list[int]:
        """Returns the ids of the last pre-token, or [] if the tokenizer does not split text before merging."""
        return []
