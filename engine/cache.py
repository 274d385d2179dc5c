"""The prefix cache records which tokens each of the runner's slots holds, and the logits computed for them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..models.runners.runner import Feed, Logits, Runner

_REWRITABLE_TOKENS = 32  # a cached prompt that differs only in this many last tokens counts as the same one, edited
_LOGITS_BEHIND = 32  # logits are kept for this many positions before the cursor, for backspacing
_MAX_LOGITS = 256  # rows remembered in a slot
_SUGGESTIONS = 6  # earlier suggestions that a slot keeps for the n-gram proposer
_LEAD_TOKENS = 4  # prompt tokens kept before each of those, for an n-gram to match
_SUGGESTION_TOKENS = 256


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (at for at, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


@dataclass(eq=False)
class Slot:
    """A slot is the KV cache of one sequence. The runner holds its tensors, and this records what is in them."""

    index: int
    owner: str = ""
    tokens: list[int] = field(default_factory=list)  # only those of finished forward steps
    logits: dict[int, Logits] = field(default_factory=dict)  # maps a length to the logits after `tokens[:length]`
    prompt_length: int = 0  # the tokens after these are only a suggestion, and cheap to lose
    written: int = 0  # the most positions it has held; their memory stays taken until it is cleared
    reserved: int = 0  # positions promised to the job that is using it; 0 while idle
    is_short_window: bool = False  # as in `Sampling`
    suggested: deque[list[int]] = field(default_factory=lambda: deque(maxlen=_SUGGESTIONS))

    def keep_suggestion(self, tokens: list[int], prompt_length: int) -> None:
        if len(tokens) > prompt_length:
            self.suggested.append(tokens[max(0, prompt_length - _LEAD_TOKENS) : prompt_length + _SUGGESTION_TOKENS])

    def record(self, feed: Feed, logits: Logits | None) -> None:
        """Records a finished forward step, with the logits that follow its last token."""
        if feed.start < len(self.tokens):
            self.logits = {length: row for length, row in self.logits.items() if length <= feed.start}
        self.tokens[feed.start :] = feed.tokens
        self.written = max(self.written, feed.end)
        if logits is not None and len(self.logits) < _MAX_LOGITS:
            self.logits[feed.end] = logits


class PrefixCache:
    """Hands out slots, and evicts the least recently used to stay within a byte budget. One sequence always fits."""

    def __init__(self, runner: Runner, budget_bytes: int) -> None:
        self._runner = runner
        self._budget_bytes = budget_bytes
        self.slots = [Slot(index) for index in range(runner.slots)]  # least recently used first

    @property
    def used_bytes(self) -> int:
        rows = sum(len(slot.logits) for slot in self.slots)
        positions = sum(max(slot.written, slot.reserved) for slot in self.slots)
        return positions * self._runner.bytes_per_token + rows * 4 * self._runner.vocab_size

    def has_room(self, max_length: int) -> bool:
        busy = [max(slot.written, slot.reserved) for slot in self.slots if slot.reserved]
        fits = (sum(busy) + max_length) * self._runner.bytes_per_token <= self._budget_bytes
        return not busy or (fits and len(busy) < len(self.slots))

    def can_hold_two(self, total_length: int) -> bool:
        return len(self.slots) > 1 and total_length * self._runner.bytes_per_token <= self._budget_bytes

    def acquire(self, prompt: Sequence[int], max_length: int, owner: str = "", is_short_window: bool = False) -> Slot:
        """Reserves a slot that holds the owner's longest cached prefix of `prompt`. Check `has_room` first."""
        shares = {
            slot: shared_length(slot.tokens, prompt) if slot.owner == owner else 0 for slot in reversed(self.slots)
        }
        source = max(shares, key=lambda slot: (shares[slot], not slot.reserved))
        shared = shares[source]
        # Another file may begin with the same licence or imports. Copy that prefix, and leave the file its slot.
        is_same_place = source.prompt_length - shared <= min(_REWRITABLE_TOKENS, shared // 4)
        idle = [slot for slot in self.slots if not slot.reserved]
        is_own = source.owner == owner
        spare = (self._short_windows(owner) if is_short_window else []) or idle
        slot = source if is_own and is_same_place and source in idle else min(spare, key=lambda slot: bool(slot.tokens))
        if slot is not source or not is_own:
            self._copy(source, slot, shared)
        slot.owner, slot.is_short_window = owner, is_short_window
        slot.logits = {at: row for at, row in slot.logits.items() if at >= len(prompt) - _LOGITS_BEHIND}
        slot.prompt_length, slot.reserved = len(prompt), max_length
        self._touch(slot)
        return slot

    def release(self, slot: Slot) -> None:
        """Frees the slot but keeps its contents. Caching a full prompt evicts its owner's short windows."""
        slot.reserved = 0
        if not slot.is_short_window and len(slot.tokens) >= slot.prompt_length > 0:
            for short_window in self._short_windows(slot.owner):
                self.clear(short_window)
        slot.prompt_length = min(slot.prompt_length, len(slot.tokens))
        self._touch(slot)

    def clear(self, slot: Slot) -> None:
        self._runner.release(slot.index)
        slot.tokens, slot.logits, slot.prompt_length, slot.written = [], {}, 0, 0
        slot.is_short_window = False
        slot.suggested.clear()

    def evict_idle(self) -> None:
        for slot in self.slots:
            if slot.written and not slot.reserved:
                self.clear(slot)

    def _short_windows(self, owner: str) -> list[Slot]:
        return [slot for slot in self.slots if slot.is_short_window and slot.owner == owner and not slot.reserved]

    def _copy(self, source: Slot, target: Slot, length: int) -> None:
        self.clear(target)
        if length:
            self._runner.copy(source.index, target.index, length)
            target.tokens, target.written = source.tokens[:length], length
            target.logits = {at: row for at, row in source.logits.items() if at <= length}

    def _touch(self, slot: Slot) -> None:
        self.slots = [*(other for other in self.slots if other is not slot), slot]  # other threads read the list
        for old in self.slots[:-1]:
            if old.written and not old.reserved and self.used_bytes > self._budget_bytes:
                self.clear(old)
