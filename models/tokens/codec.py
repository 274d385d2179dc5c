"""What each kind of tokenizer file supplies."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

# Publishers often leave such markers unflagged, and a document that spells one would then become it.
CONTROL_NAME = re.compile(
    r"<[|\uff5c][^\s<>]+[|\uff5c]>|▁<(PRE|SUF|MID|EOT)>"
    r"|<(mask_[0-9]+|reserved_[0-9]+|sep|eo[hmtcr]|fim_[a-z]+|file_sep|repo_name|/?tool_call|/?tool_response)>"
)


class Codec(Protocol):
    texts: Sequence[bytes]  # by id; empty for a control token
    controls: Mapping[int, str]
    start_ids: tuple[int, ...] = ()
    # How the publisher's code treats the text beside a control token in a template.
    eats_space_before: Collection[int] = ()
    eats_space_after: Collection[int] = ()
    restarts_after_control: bool = True  # it is encoded like the start of a text, which may gain a space

    def encode(self, text: str) -> list[int]:
        """Never yields a control token for its name."""

    def last_word(self, text: str) -> list[int]:
        """The ids of the last pre-token, or none if text is not split before merging."""
        return []
