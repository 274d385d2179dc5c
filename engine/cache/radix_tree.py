"""The radix tree that maps runs of tokens to the pages that hold them. Each node is one page."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...models.runners.runner import PAGE_TOKENS, Logits

_SUGGESTIONS = 6
_RECENT_PROMPTS = 16
EDITED_TOKENS = 32  # A prompt that differs from another only in this many last tokens counts as the same one, edited.
NO_PAGE = -1

Tokens = tuple[int, ...]


@dataclass(eq=False)
class Node:
    """A node holds up to `PAGE_TOKENS` tokens, and has children only when it is full. A root has no page or tokens.

    Siblings may begin with the same tokens, because a page that is only partly shared is copied.
    """

    page: int = NO_PAGE
    parent: "Node | None" = field(default=None, repr=False)
    tokens: list[int] = field(default_factory=list)  # only those of finished steps
    children: list["Node"] = field(default_factory=list, repr=False)
    users: int = 0  # the running jobs whose sequence passes through it
    logits: dict[int, Logits] = field(default_factory=dict)  # maps a count to the logits after that many of its tokens
    longest_prompt: int = 0  # the length of the longest prompt that has passed through it
    suggested: deque[list[int]] | None = None  # on a first page, the last outputs of the prompts that begin with it

    def add_suggestion(self, tokens: list[int]) -> None:
        self.suggested = self.suggested or deque(maxlen=_SUGGESTIONS)
        self.suggested.append(tokens)

    def subtree(self) -> list["Node"]:
        """Lists this node and all below it, each before its children."""
        nodes = [self]
        for node in nodes:
            nodes += node.children
        return nodes


@dataclass(eq=False)
class Root(Node):
    # These are the prompts that tokens may be moved from, the newest first. Any thread may read them.
    recent: tuple[Tokens, ...] = ()

    def cached_length(self, tokens: Sequence[int]) -> int:
        """Counts the first tokens that need no step."""
        return sum(count for _, count in walk(self, tokens))

    def cached_recent(self) -> Iterator[Tokens]:
        """Yields as much of each recent prompt as has not been evicted."""
        return (prompt[: self.cached_length(prompt)] for prompt in self.recent)

    def add_recent(self, prompt: Tokens) -> None:
        others = (old for old in self.recent if old[:-EDITED_TOKENS] != prompt[: max(0, len(old) - EDITED_TOKENS)])
        self.recent = (prompt, *others)[:_RECENT_PROMPTS]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    if first == second:
        return len(first)
    differences = (at for at, (token, other) in enumerate(zip(first, second, strict=False)) if token != other)
    return next(differences, min(len(first), len(second)))


def walk(node: Node, tokens: Sequence[int], start: int = 0) -> Iterator[tuple[Node, int]]:
    """Follows `tokens[start:]` down from `node`. Yields each node on the way, with the count of its usable tokens.

    The very last token is usable only if its logits are remembered. Otherwise it must be fed again to get them.
    """
    for at in range(start, len(tokens), PAGE_TOKENS):
        wanted, left = list(tokens[at : at + PAGE_TOKENS]), len(tokens) - at
        best, most = None, 0
        for child in node.children:
            count = shared_length(child.tokens, wanted)
            count -= count == left and count not in child.logits
            if count > most:
                best, most = child, count
        if best is None:
            return
        yield best, most
        if most < PAGE_TOKENS:
            return
        node = best
