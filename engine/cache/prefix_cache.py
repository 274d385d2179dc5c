"""The prefix cache keeps the runner's pages in a radix tree for each owner, and evicts the least recently used."""

from collections import Counter, OrderedDict
from collections.abc import Sequence

from ...models.prompts.prompt import Prompt
from ...models.runners.runner import LOGITS_SHARE, PAGE_TOKENS, Logits, Runner, pool_pages
from .moves import find_moves
from .radix_tree import Node, Root

MIN_LOGITS_ROWS = 256  # the logits along one suggestion always fit


class CacheAuditError(Exception):
    """The cache's records disagree with each other, which is a bug in the engine."""


class PrefixCache:
    """A page is free, or spare in a running job's `CachedSequence`, or in a node. A node with no users is idle."""

    def __init__(self, runner: Runner, budget_bytes: int) -> None:
        self.capacity = min(runner.pages, pool_pages(budget_bytes, runner.bytes_per_token, runner.window))
        self._page_bytes, self._row_bytes = PAGE_TOKENS * runner.bytes_per_token, 4 * runner.vocab_size
        self._max_rows = max(MIN_LOGITS_ROWS, int(budget_bytes * LOGITS_SHARE) // self._row_bytes)
        self.can_move = hasattr(runner, "move")
        self._roots: dict[tuple[str, bool], Root] = {}
        # Freed pages are used again before new ones, so that no more memory is touched than needed.
        self._pages_touched = 0
        self._free: list[int] = []
        # Both are in order of last use. A job releases its nodes from the end, so the first idle node is a leaf.
        self._idle: OrderedDict[Node, None] = OrderedDict()
        self._remembered: OrderedDict[tuple[Node, int], None] = OrderedDict()  # each row of logits

    @property
    def used_pages(self) -> int:
        return self._pages_touched - len(self._free)

    @property
    def used_bytes(self) -> int:
        return self.used_pages * self._page_bytes + len(self._remembered) * self._row_bytes

    @property
    def available_pages(self) -> int:
        return self.capacity - self.used_pages + len(self._idle)

    def root(self, owner: str, may_move: bool = False) -> Root:
        """Moved tokens are not exact, so the prompts that may have some get a tree of their own."""
        return self._roots.setdefault((owner, may_move and self.can_move), Root())

    def reusable_tokens(self, prompt: Prompt, owner: str) -> int:
        """Counts the tokens that need not be read. It changes nothing, so any thread may call it."""
        root = self._roots.get((owner, prompt.may_move and self.can_move)) or Root()
        cached = root.cached_length(prompt.ids)
        return cached + sum(move.length for move in find_moves(prompt.ids, cached, root.cached_recent()))

    def allocate(self) -> int:
        """Takes a page, evicting a leaf if none is free. The scheduler admits no more jobs than there are pages for."""
        if not self._free and self._pages_touched < self.capacity:
            self._pages_touched += 1
            return self._pages_touched - 1
        if not self._free:
            self.remove(next(iter(self._idle)))
        return self._free.pop()

    def free(self, page: int) -> None:
        self._free.append(page)

    def acquire(self, node: Node) -> None:
        node.users += 1
        self._idle.pop(node, None)

    def release(self, node: Node) -> None:
        node.users -= 1
        if not node.users:
            self._idle[node] = None

    def remove(self, node: Node) -> None:
        """Frees an idle node and all below it."""
        if node.parent is not None:
            node.parent.children.remove(node)
        for below in reversed(node.subtree()):
            del self._idle[below]
            self.forget_logits(below, list(below.logits))
            self.free(below.page)
            below.parent = None  # with no cycle, its memory is freed at once

    def evict_idle(self) -> list[int]:
        """Returns all the pages that are then free."""
        while self._idle:
            self.remove(next(iter(self._idle)))
        return list(self._free)

    def remember_logits(self, node: Node, count: int, logits: Logits) -> None:
        node.logits[count] = logits
        self._remembered[node, count] = None
        self._remembered.move_to_end((node, count))
        if len(self._remembered) > self._max_rows:
            oldest, its_count = next(iter(self._remembered))
            self.forget_logits(oldest, [its_count])

    def forget_logits(self, node: Node, counts: Sequence[int]) -> None:
        for count in counts:
            del node.logits[count], self._remembered[node, count]

    def audit(self) -> None:
        """Checks that every page is either free or in exactly one idle node. Call it only while no job is running."""
        nodes = [node for root in self._roots.values() for node in root.subtree()[1:]]
        pages = Counter([*self._free, *(node.page for node in nodes)])
        if lost := len(set(range(self._pages_touched)) - pages.keys()):
            raise CacheAuditError(f"{lost} pages are neither free nor in a tree")
        if pages.total() != self._pages_touched:
            raise CacheAuditError("a page is used twice")
        if any(node.users for node in nodes) or self._idle.keys() != set(nodes):
            raise CacheAuditError("a page's reference count is wrong")
        if self._remembered.keys() != {(node, count) for node in nodes for count in node.logits}:
            raise CacheAuditError("remembered logits are not accounted for")
