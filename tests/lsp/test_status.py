"""What the editor is told."""

from types import SimpleNamespace
from typing import get_args

import pytest

from foretype.lsp.messages import Initialize
from foretype.lsp.status import StatusReporter
from foretype.protocol import Reason


@pytest.mark.parametrize("reason", sorted(set(get_args(Reason)) - {"superseded", "error"}))
def test_each_of_the_servers_reasons_is_explained(reason):
    messages = []
    protocol = SimpleNamespace(notify=lambda _, params: messages.append(params["message"]))
    StatusReporter(SimpleNamespace(protocol=protocol, editor=Initialize())).empty(reason)
    [message] = messages
    assert len(message.partition(f"No suggestion ({reason}): ")[2].split()) > 3
