"""What a failing or frozen server costs the editor."""

import asyncio
import signal
from contextlib import contextmanager

import pytest
from starlette.responses import JSONResponse

from foretype.client.records import live_records
from foretype.protocol import SUGGEST_PATH

from support.commands import foretype_serve, ready_url, wait_until
from support.editor import Editor
from support.scripted_model import scripted

pytestmark = pytest.mark.slow

QUIET = {"initializationOptions": {"warmOnOpen": False, "statusNotifications": True}}


def refusal(status, headers=None):
    return JSONResponse({"error": {"message": "Not this time."}}, status, headers)


async def never_answer(scope, receive, send):
    while (await receive())["type"] != "http.disconnect":
        pass


@contextmanager
def faulty(folder, root, faults, **settings):
    """Gives an editor and its server. Each of `faults` answers one request, and after that the model does."""

    def guard(app):
        async def answer(scope, receive, send):
            await (faults.pop(0) if faults and scope["path"] == SUGGEST_PATH else app)(scope, receive, send)

        return answer

    with (
        scripted(folder, guard=guard, **settings) as script,
        Editor("--server", script.url, root=root, initialize=QUIET) as editor,
    ):
        script.reply = "one"
        editor.wait_ready()
        yield editor, script


def state(editor):
    return editor.said("foretype/status")[-1]["state"]


@pytest.mark.parametrize("status", [400, 413, 429, 500, 502, 503])
def test_a_failed_request_costs_only_itself(status, tiny_folder, tmp_path):
    faults = [refusal(status)] * 7
    with faulty(tiny_folder, tmp_path, faults) as (editor, _):
        bad = editor.open("x = f(§)", "bad.py")
        for left in reversed(range(7)):
            assert (bad.texts(), len(faults), state(editor)) == ([], left, "error")
        assert editor.open("y = f(§, 2)").texts() == ["one"]
        assert state(editor) == "ready"
        faults.append(refusal(status))
        assert bad.texts() == []
        assert ["Not this time." in message for message in editor.messages()] == [True] * (status not in (429, 503))


@pytest.mark.parametrize(("status", "header"), [(503, "600"), (429, "Fri, 31 Dec 9999 23:59:59 GMT")])
def test_nothing_is_sent_during_a_long_retry_after(status, header, tiny_folder, tmp_path):
    with faulty(tiny_folder, tmp_path, [refusal(status, {"Retry-After": header})]) as (editor, script):
        assert [editor.open("x = f(§)", f"{kind}.py").texts(kind=kind) for kind in (2, 2, 1)] == [[]] * 3
        assert (script.every_call, state(editor)) == ([], "error")


@pytest.mark.parametrize("header", ["1", "soon", "-5", "nan", "Wed, 21 Oct 2015 07:28:00 GMT"])
def test_the_next_request_is_answered_after_a_short_or_meaningless_retry_after(header, tiny_folder, tmp_path):
    with faulty(tiny_folder, tmp_path, [refusal(503, {"Retry-After": header})]) as (editor, _):
        buffer = editor.open("x = f(§)")
        assert (buffer.texts(), buffer.texts(), editor.messages()) == ([], ["one"], [])


def test_a_request_that_a_healthy_server_never_answers_ends_after_that_servers_deadline(tiny_folder, tmp_path):
    with faulty(tiny_folder, tmp_path, [never_answer], deadline_ms=2000) as (editor, script):
        assert script.http.get("/foretype/v1/status").json()["deadline_s"] == 2
        buffer = editor.open("x = f(§)")
        assert (buffer.texts(), buffer.texts()) == ([], ["one"])
        [message] = editor.messages()
    assert "did not answer in time" in message


def test_a_slow_server_is_not_taken_for_a_frozen_one(tiny_folder, tmp_path):
    async def slow(scope, receive, send):
        await asyncio.sleep(12)  # longer than it takes to find that a server is frozen
        await JSONResponse({"suggestions": [{"text": "late"}]})(scope, receive, send)

    with faulty(tiny_folder, tmp_path, [slow]) as (editor, _):
        assert (editor.open("x = f(§)").texts(), editor.messages()) == (["late"], [])


@pytest.mark.usefixtures("own_servers")
def test_a_frozen_server_is_reported_even_to_a_typist_and_is_used_again_when_it_resumes(tiny_folder, tmp_path):
    with foretype_serve("--model", tiny_folder, "--port", 0, "--max-tokens", 2, "--deadline-ms", 3_600_000) as server:
        url = ready_url(server)
        wait_until(live_records)
        with Editor(root=tmp_path, initialize=QUIET) as waiting, Editor(root=tmp_path, initialize=QUIET) as typing:
            for editor in (waiting, typing):
                editor.wait_ready()
            server.send_signal(signal.SIGSTOP)
            answer, typed = waiting.open("x = §").ask(), typing.open("y = §")

            def is_reported_after_a_keystroke():
                typed.type("1")
                typed.ask()
                return typing.call("checkStatus").get("message")

            wait_until(is_reported_after_a_keystroke)
            assert answer.result(60)["result"] == {"items": []}
            assert (typed.items(), state(typing)) == ([], "error")
            server.send_signal(signal.SIGCONT)
            wait_until(lambda: typed.items() is not None and state(typing) == "ready")
            for editor in (waiting, typing):
                [message] = editor.messages()
                assert f"{url} did not answer in time" in message
