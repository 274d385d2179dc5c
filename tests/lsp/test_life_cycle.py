"""What LSP says of the messages before `initialize` and after `shutdown`."""

import pytest

from support.editor import Editor


@pytest.mark.slow
def test_a_request_outside_the_life_cycle_gets_its_error(script, tmp_path):
    editor = Editor("--server", script.url, root=tmp_path, initialize={"rootUri": 5})
    assert editor._initialized.result(60)["error"]["code"] == -32602
    early = editor.open("x = §")
    assert early.ask().result(60)["error"]["code"] == -32002
    editor._initialized = editor.send("initialize", {})
    with editor:
        assert early.items() == []
        assert "unopened" in "".join(editor.messages("window/logMessage"))
        editor.call("shutdown")
        assert early.ask().result(60)["error"]["code"] == -32600
        editor.notify("exit")
        assert editor.process.wait(60) == 0
