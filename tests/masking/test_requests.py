"""No text of a message to the server escapes masking."""

import typing

import pytest
from pydantic import BaseModel

from foretype import protocol
from foretype.lsp.connection import Connection
from foretype.masking.requests import Masked, masked_region_request, masked_suggestion_request, masked_task

from support.made_up_secrets import token

MASKERS = {
    protocol.EditorRequest: masked_suggestion_request,
    protocol.RegionRequest: masked_region_request,
    protocol.TaskRequest: masked_task,
}


def filled(kind):
    """Gives a value of this type that has a secret wherever there can be text."""
    options = typing.get_args(kind)
    if typing.get_origin(kind) is list:
        return [filled(options[0])]
    if typing.get_origin(kind) is typing.Literal:
        return options[0]
    if options:
        return filled(options[0])
    if issubclass(kind, BaseModel):
        return kind.model_construct(**{name: filled(field.annotation) for name, field in kind.model_fields.items()})
    return f"before {token()} after" if kind is str else kind(1)


@pytest.mark.parametrize("kind", MASKERS, ids=lambda kind: kind.__name__)
def test_every_text_field_is_masked(kind):
    request = filled(kind)
    plain, sent = request.model_dump_json(), MASKERS[kind](request).message.model_dump_json()
    assert token() not in sent
    assert sent.count("after") == plain.count("after") > 3


def test_the_connection_takes_no_message_with_text_unless_it_is_masked():
    methods = [method for name, method in vars(Connection).items() if callable(method) and name[0] != "_"]
    hints = [hint for method in methods for name, hint in typing.get_type_hints(method).items() if name != "return"]
    assert {hint for hint in hints if isinstance(hint, type) and issubclass(hint, BaseModel)} == {protocol.UsageEvent}
    assert {typing.get_args(hint)[0] for hint in hints if typing.get_origin(hint) is Masked} == set(MASKERS)
