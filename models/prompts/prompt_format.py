"""Lays a document out as the token ids that a model expects, within its window."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..errors import PromptError
from ..tokens.healing import tokens_to_heal
from ..tokens.tokenizer import Tokenizer
from .infill import Infill, choose_infill
from .languages import language_tag, split_tag
from .prompt import Document, Prompt, Snippet
from .truncation import keep_head, keep_tail

_MAX_NAME_CHARS = 200
_MIDDLE_SHARE = 8  # An eighth of the budget is kept for what the user types after an infill prompt's cut.
_NEARBY_SHARE, _MAX_NEARBY_TOKENS = 3, 256  # They are prefilled again whenever they change.
_FOLLOWING_CHARS = 1500  # of the text after the cursor, for the n-gram proposer to search


def prompt_budget(window: int, max_tokens: int) -> int:
    """Returns the most tokens a prompt may have, leaving `max_tokens` or an eighth of the window, whichever is less."""
    return window - min(max_tokens, window // 8)


class PromptFormat:
    def __init__(
        self,
        tokenizer: Tokenizer,
        vocab_size: int,
        window: int,
        stop_ids: frozenset[int],
        start_ids: tuple[int, ...] | None = None,
        tags_language: bool = False,
    ) -> None:
        self.tokenizer, self.vocab_size, self.window, self.stop_ids = tokenizer, vocab_size, window, stop_ids
        # A tokenizer can have control tokens that the model has no rows for.
        self.control_ids = {name: id_ for name, id_ in tokenizer.control_ids.items() if id_ < vocab_size}
        start_ids = tokenizer.start_ids if start_ids is None else start_ids
        self.start_ids = tuple(id_ for id_ in start_ids if id_ < vocab_size)
        self.infill = choose_infill(self.control_ids, vocab_size)
        # No control token can be part of code, so any of them ends a completion.
        self._code_stop_ids = stop_ids.union(self.control_ids.values())
        self._tags_language = tags_language
        # An empty prompt becomes what precedes a document in training: the start token, or else an end token.
        self._empty_prompt = self.start_ids or tuple(sorted(stop_ids)[:1])

    def document_prompt(
        self, document: Document, max_tokens: int, *, heal: bool = True, max_length: int | None = None
    ) -> Prompt:
        """Builds a prompt from the text nearest the cursor. Without fill-in-the-middle, it leaves the suffix out."""
        budget, infill = prompt_budget(min(self.window, max_length or self.window), max_tokens), self.infill
        # With no suffix, a plain prompt is as good, and typing what was suggested then hits the prefix cache.
        if infill and (
            document.suffix
            or (document.references and infill.takes_references)
            or (infill.is_instruction and document.suffix == "")
        ):
            return self._infill_prompt(infill, document, budget, heal)
        return self._plain_prompt(document, budget, heal)

    def exact_prompt(self, prompt: str | Sequence[int], max_tokens: int) -> Prompt:
        """Builds a prompt with no truncation or token healing, for callers that score it or chose its tokens."""
        if isinstance(prompt, str):
            dropped, own_ids = keep_tail(prompt, self.tokenizer, self.window, spacing_chars=self.window)
            ids = self.checked([*self.start_ids, *own_ids])
        else:
            dropped, ids = 0, self.checked(prompt)
        if dropped or len(ids) + min(max_tokens, 1) > self.window:
            raise PromptError(
                f"The prompt leaves no room in the window of {self.window} tokens, and token ids and "
                "echoed prompts are never cut. Send a shorter one."
            )
        return Prompt(ids, len(ids), self.stop_ids)

    def stop_ids_with(self, names: Iterable[str]) -> frozenset[int]:
        """Returns the model's stop ids, plus the ids of those control tokens in `names` that it has."""
        return self.stop_ids | {self.control_ids[name] for name in names if name in self.control_ids}

    def checked(self, ids: Sequence[int]) -> tuple[int, ...]:
        if ids and not 0 <= min(ids) <= max(ids) < self.vocab_size:
            raise PromptError(
                f"The prompt has a token id outside 0 to {self.vocab_size - 1}. Use the model's own tokenizer."
            )
        if not ids and not self._empty_prompt:
            raise PromptError("The prompt is empty, and this model has no token to start from. Send some text.")
        return tuple(ids) or self._empty_prompt

    def _plain_prompt(self, document: Document, budget: int, heal: bool) -> Prompt:
        tag, text = split_tag(document.prefix) if self._tags_language else ("", document.prefix)
        if self._tags_language and not tag:
            tag = language_tag(document)
        heading = (f"{tag}\n" if tag else "") + self._as_comments(document, _references_budget(document, budget))
        lead = [*self.start_ids, *self.tokenizer.encode(heading)][: budget // 2]
        room = budget - len(lead) - _nearby_budget(document, budget)
        dropped, own_ids = keep_tail(text, self.tokenizer, room, spacing_chars=self.window // 4)
        if document.nearby:
            own_ids = self.tokenizer.encode(self._with_nearby(text[dropped:], document, budget))
        ids = self.checked([*lead, *own_ids])
        kept = len(ids) - (tokens_to_heal(self.tokenizer, text, own_ids) if heal else 0)
        if not kept and not self._empty_prompt:
            kept = len(ids)
        return Prompt(
            ids[:kept] or self._empty_prompt,
            len(ids),
            self._code_stop_ids,
            forced=self.tokenizer.vocabulary.join(ids[kept:]),
            dropped_chars=dropped,
            dropped_prefix_chars=dropped,
            following=self._draft_ids((document.suffix or "")[:_FOLLOWING_CHARS]),
        )

    def _infill_prompt(self, infill: Infill, whole: Document, budget: int, heal: bool) -> Prompt:
        """Lays out the text before the cut, the suffix, and then the text from the cut to the cursor."""
        before, middle, middle_ids = self._split_off_middle(infill, whole, budget)
        # The budgets for the suffix and references ignore the prefix's length, so typing does not move their cuts.
        suffix, suffix_tokens = keep_head((whole.suffix or "")[: whole.max_suffix_chars], self.tokenizer, budget // 4)
        frame = replace(
            whole,
            prefix="" if infill.takes_references else self._as_comments(whole, _references_budget(whole, budget)),
            suffix=suffix,
            path=_one_line(whole.path),
            language=_one_line(whole.language),
            references=self._fit_references(
                whole.references * infill.takes_references, _references_budget(whole, budget)
            ),
        )
        # Likewise, the middle has its own room, so that the prefix's start holds still while the middle grows.
        limit = budget if middle is None else budget - max(len(middle_ids), budget // _MIDDLE_SHARE)
        if middle is None:
            before = self._with_nearby(before, whole, budget)
        else:  # In the middle, nearby snippets can change without moving the suffix.
            limit -= _nearby_budget(whole, budget)
            if whole.nearby and before[-1:] in ("", "\n"):
                middle_ids = self.tokenizer.encode(self._with_nearby(middle, whole, budget), is_start=False)
        room = limit - len(self._laid_out(infill, frame))
        while room >= budget // 8:
            start, own_ids = keep_tail(before, self.tokenizer, room, spacing_chars=self.window // 4)
            document = replace(frame, prefix=frame.prefix + before[start:])
            if len(ids := self._laid_out(infill, document)) <= limit:
                break
            room -= len(ids) - limit  # the prefix merged differently with the text before it
        else:  # in a window this small, the layout leaves almost no room for the prefix
            if middle is None:
                return self._plain_prompt(whole, budget, heal)
            return self._infill_prompt(infill, replace(whole, middle_chars=None), budget, heal)

        count, dropped, forced = len(ids) + len(middle_ids), start + len(whole.suffix or "") - len(suffix), b""
        if middle is not None:
            kept = len(middle_ids) - (tokens_to_heal(self.tokenizer, middle, middle_ids) if heal and middle else 0)
            ids, forced = [*ids, *middle_ids[:kept]], self.tokenizer.vocabulary.join(middle_ids[kept:])
        elif heal:
            ids, forced = self._with_healed_prefix(infill, document, ids, own_ids)
        return Prompt(
            self.checked(ids),
            count,
            self._code_stop_ids,
            forced=forced,
            dropped_chars=dropped,
            dropped_prefix_chars=start,
            kept_suffix_chars=len(suffix),
            reread_tokens=suffix_tokens if middle is None else 0,
        )

    def _draft_ids(self, text: str) -> tuple[int, ...]:
        ids = self.tokenizer.encode(text, is_start=False) if text else []
        return tuple(id_ for id_ in ids if id_ < self.vocab_size)

    def _with_nearby(self, text: str, document: Document, budget: int) -> str:
        """Inserts the nearby snippets into a text that ends at the cursor."""
        if not document.nearby or not (room := _nearby_budget(document, budget)):
            return text
        at = max(0, len(text) - (document.nearby_chars or 0))
        # A few tokens are kept spare, because the comments may be tokenised differently beside the text.
        comments, _ = keep_head(_commented(document.nearby, document.comment), self.tokenizer, room - 4)
        return text[:at] + comments + text[at:] if comments.endswith("\n") else text

    def _split_off_middle(self, infill: Infill, document: Document, budget: int) -> tuple[str, str | None, list[int]]:
        """Gives the text before the cut, and the middle with its ids. The middle is None if the cut is the cursor."""
        # A layout for chat puts the prefix last, so typing appends to it as it is.
        if document.middle_chars is None or infill.is_instruction:
            return document.prefix, None, []
        cut = len(document.prefix) - document.middle_chars
        ids = self.tokenizer.encode(document.prefix[cut:], is_start=False)
        if len(ids) > budget // 2:
            return document.prefix, None, []
        return document.prefix[:cut], document.prefix[cut:], ids

    def _laid_out(self, infill: Infill, document: Document) -> list[int]:
        ids = list(self.start_ids)
        for index, part in enumerate(infill.lay_out(self.control_ids, document)):
            ids += [part] if isinstance(part, int) else self.tokenizer.encode(part, is_start=index == 0)
        return ids

    def _with_healed_prefix(
        self, infill: Infill, document: Document, ids: list[int], prefix_ids: list[int]
    ) -> tuple[list[int], bytes]:
        """Moves the last word from the end of the prefix to the forced start of the middle."""
        kept = len(prefix_ids) - tokens_to_heal(self.tokenizer, document.prefix, prefix_ids)
        forced = self.tokenizer.vocabulary.join(prefix_ids[kept:])
        typed = forced.decode(errors="ignore")
        if not forced or typed.encode() != forced or not document.prefix.endswith(typed):
            return ids, b""
        healed = self._laid_out(infill, replace(document, prefix=document.prefix.removesuffix(typed)))
        return (healed, forced) if len(healed) < len(ids) else (ids, b"")

    def _fit_references(self, references: Sequence[Snippet], budget: int) -> tuple[Snippet, ...]:
        kept = []
        for reference in references:
            path = _one_line(reference.path)
            budget -= len(self.tokenizer.encode(f"###REFERENCE:\n###PATH:{path}\n"))  # the longest heading
            text, length = keep_head(reference.text, self.tokenizer, budget)
            budget -= length
            if text:
                kept.append(Snippet(path, text))
        return tuple(kept)

    def _as_comments(self, document: Document, budget: int) -> str:
        mark = document.comment
        if not mark or not document.references:
            return ""
        own = f"\n{mark} Path: {_one_line(document.path)}\n" if document.path else "\n"
        others = _commented(document.references, mark)
        text, _ = keep_head(others, self.tokenizer, budget - len(self.tokenizer.encode(own)))
        return text + own if text.endswith("\n") else ""


def _nearby_budget(document: Document, budget: int) -> int:
    has_room = document.nearby_chars is not None and document.comment
    return min(budget // _NEARBY_SHARE, _MAX_NEARBY_TOKENS) if has_room else 0


def _references_budget(document: Document, budget: int) -> int:
    return budget // (8 if _nearby_budget(document, budget) else 4)


def _commented(snippets: Sequence[Snippet], mark: str) -> str:
    return "\n".join(
        "".join(f"{mark} {line}".rstrip() + "\n" for line in (*heading, *lines))
        for snippet in snippets
        if (lines := snippet.text.splitlines())
        for heading in [[f"Path: {_one_line(snippet.path)}"] if snippet.path else []]
    )


def _one_line(name: str) -> str:
    return " ".join(name[-_MAX_NAME_CHARS:].splitlines())
