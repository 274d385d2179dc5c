"""Conversations kept in memory, for a protocol whose clients send only their newest question."""

from collections import OrderedDict

MAX_CONVERSATIONS = 1000
MAX_CHARS = 65_536  # in one conversation, unless its last round alone is longer
MAX_ROUNDS = 256

Round = tuple[str, str]


class Histories:
    """Forgets the conversation that has been idle longest, and the oldest rounds of a long one."""

    def __init__(self) -> None:
        self._rounds: OrderedDict[str, list[Round]] = OrderedDict()

    def __contains__(self, uid: str) -> bool:
        return uid in self._rounds

    def get(self, uid: str) -> list[Round]:
        return list(self._rounds.get(uid, ()))

    def add(self, uid: str, question: str, answer: str) -> None:
        rounds = [*self._rounds.pop(uid, ()), (question, answer)][-MAX_ROUNDS:]
        while len(rounds) > 1 and sum(len(asked) + len(told) for asked, told in rounds) > MAX_CHARS:
            del rounds[0]
        self._rounds[uid] = rounds
        if len(self._rounds) > MAX_CONVERSATIONS:
            self._rounds.popitem(last=False)
