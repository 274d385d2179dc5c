"""One running job's path through the prefix cache: the tokens that it can reuse, and the pages that it writes."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ...models.runners.runner import PAGE_TOKENS, Logits, PageMove, pages_for
from .moves import MIN_MOVED_TOKENS, Move
from .prefix_cache import MIN_LOGITS_ROWS, PrefixCache
from .radix_tree import EDITED_TOKENS, Node, Root, walk

_LOGITS_BEHIND = 8  # logits are kept for this many positions before a prompt's end, for backspacing
_LEAD_TOKENS = 4  # prompt tokens kept before an earlier suggestion, for an n-gram to match
_SUGGESTION_TOKENS = 256


class PageCopy(NamedTuple):
    source: int
    target: int


class CachedSequence:
    """Holds a reference to each node on its path. It uses the first `length` tokens; the last node may have more."""

    def __init__(self, cache: PrefixCache, root: Root, prompt_length: int) -> None:
        self._cache, self.root, self._prompt_length = cache, root, prompt_length
        self.length = 0
        self.path: list[Node] = []
        self._spare: list[int] = []  # the pages after the path, for tokens that are being fed

    @property
    def full_nodes(self) -> list[Node]:
        """Lists the nodes that this sequence will never write to or copy, which it can share with others."""
        return self.path[: self.length // PAGE_TOKENS]

    @property
    def logits(self) -> Logits | None:
        """Returns the remembered logits that follow the first `length` tokens."""
        return self.path[-1].logits.get(self._count) if self.path else None

    @property
    def suggested(self) -> Iterable[list[int]]:
        """Lists the last outputs of this owner's prompts that began as this one does."""
        return (self.path and self.path[0].suggested) or ()

    @property
    def _count(self) -> int:
        """Counts the tokens of the last node that this sequence uses."""
        return self.length - (len(self.path) - 1) * PAGE_TOKENS

    def extend(self, tokens: Sequence[int]) -> None:
        """Takes from the cache as many more of `tokens` as it holds."""
        self._free_spare_pages()  # Beside cached pages, they would be more than the scheduler has counted.
        kept = self.length // PAGE_TOKENS
        found = list(walk(self.path[kept - 1] if kept else self.root, tokens, kept * PAGE_TOKENS))
        if (length := kept * PAGE_TOKENS + sum(count for _, count in found)) > self.length:
            self._replace_path(kept, [node for node, _ in found])
            self.length = length

    def reserve(self, tokens: int) -> tuple[list[int], PageCopy | None]:
        """Returns the pages for a feed of more tokens, and the copy that must be made before the feed is run."""
        copy = None
        if self.length % PAGE_TOKENS:
            copy = self._make_last_page_writable()
        else:
            for branch in [node for node in self._last.children if not node.users and self._is_superseded(node)]:
                self._cache.remove(branch)
        while len(self.path) + len(self._spare) < pages_for(self.length + tokens):
            self._spare.append(self._cache.allocate())
        return [*(node.page for node in self.path), *self._spare], copy

    def reserve_move(self, move: Move) -> tuple[PageMove, PageCopy | None] | None:
        """Reserves pages for as much of the move as is still cached. It must be made before any more are reserved.

        Gives None if that is too little, or if the pool cannot hold the source and the target at once.
        """
        found = list(walk(self.root, move.source))
        length = min(move.length, sum(count for _, count in found) - move.source_start)
        if length < MIN_MOVED_TOKENS:
            return None
        source = [node for node, _ in found[: pages_for(move.source_start + length)]]
        for node in source:
            self._cache.acquire(node)
        reserved = None
        if self._cache.available_pages >= pages_for(self.length + length) - len(self.full_nodes):
            pages, copy = self.reserve(length)
            reserved = PageMove([node.page for node in source], move.source_start, pages, self.length, length), copy
        for node in reversed(source):
            self._cache.release(node)
        return reserved

    def append(self, tokens: Sequence[int], logits: Logits | None) -> None:
        """Records tokens that a step has written to the reserved pages, and the logits that follow the last one."""
        for token in tokens:
            if not self.length % PAGE_TOKENS:
                self._add_node(self._spare.pop(0), [])
            self.path[-1].tokens.append(token)
            self.length += 1
            if not self.length % PAGE_TOKENS:
                self._merge_last_page()
        if logits is not None and self.length - self._prompt_length < MIN_LOGITS_ROWS:
            self._cache.remember_logits(self.path[-1], self._count, logits.copy())  # a view would keep the whole batch

    def keep_suggestion(self, tokens: list[int]) -> None:
        start = self._prompt_length
        if self.path and len(tokens) > start:
            self.path[0].add_suggestion(tokens[max(0, start - _LEAD_TOKENS) : start + _SUGGESTION_TOKENS])

    def release(self) -> None:
        """Gives up the pages. What they hold stays cached until it is evicted."""
        prompt_length = min(self._prompt_length, self.length)
        for at, node in enumerate(self.path):
            node.longest_prompt = max(node.longest_prompt, prompt_length)
            if node.logits:
                behind = prompt_length - _LOGITS_BEHIND - at * PAGE_TOKENS
                self._cache.forget_logits(node, [count for count in node.logits if count < behind])
        self._replace_path(0, [])
        self._free_spare_pages()

    def discard(self) -> None:
        """Releases the pages, and frees those that no other sequence passes through. They may hold a NaN."""
        path = self.path
        self.release()
        while path and not path[-1].users and not path[-1].children:
            self._cache.remove(path.pop())

    @property
    def _last(self) -> Node:
        return self.path[-1] if self.path else self.root

    def _free_spare_pages(self) -> None:
        while self._spare:
            self._cache.free(self._spare.pop())

    def _is_superseded(self, branch: Node) -> bool:
        """Says whether a branch that parts from this sequence here holds little but an old output.

        Another file may begin with the same licence or imports, but its prompt goes on for much longer.
        """
        return branch.longest_prompt - self.length <= min(EDITED_TOKENS, self.length // 4)

    def _make_last_page_writable(self) -> PageCopy | None:
        node, count = self.path[-1], self._count
        if node.users == 1 and len(node.tokens) == count:
            return None
        if node.users == 1 and self._is_superseded(node):
            for child in list(node.children):
                self._cache.remove(child)
            self._cache.forget_logits(node, [later for later in node.logits if later > count])
            node.tokens, node.longest_prompt = node.tokens[:count], 0
            return None
        # The node is released first, so the pool needs no page to spare. If that evicts it, its own page comes back.
        logits = {earlier: row for earlier, row in node.logits.items() if earlier <= count}
        self._replace_path(len(self.path) - 1, [])
        self._add_node(self._cache.allocate(), node.tokens[:count])
        for earlier, row in logits.items():
            self._cache.remember_logits(self.path[-1], earlier, row)
        return PageCopy(node.page, self.path[-1].page)

    def _merge_last_page(self) -> None:
        """Moves to an older sibling with the same tokens, if there is one, so that a full page leads one way only."""
        node, parent = self.path[-1], self.path[-2] if len(self.path) > 1 else self.root
        twin = next((other for other in parent.children if other is not node and other.tokens == node.tokens), None)
        if twin is not None:
            logits = dict(node.logits)
            self._replace_path(len(self.path) - 1, [twin])
            self._cache.remove(node)
            for count, row in logits.items():
                self._cache.remember_logits(twin, count, row)

    def _add_node(self, page: int, tokens: list[int]) -> None:
        node = Node(page, self._last, tokens)
        self._last.children.append(node)
        self._replace_path(len(self.path), [node])

    def _replace_path(self, kept: int, nodes: list[Node]) -> None:
        for node in nodes:
            self._cache.acquire(node)
        for node in reversed(self.path[kept:]):
            self._cache.release(node)
        self.path = self.path[:kept] + nodes
