"""The Windows archive, under Wine."""

import json
import re
import shutil
from urllib.parse import quote

import pytest

from support.bundles import Installed, check_the_readmes_request, unpacked
from support.editor import Editor
from support.network import isolated
from support.wine import adapt_to_wine, windows_path, wine, with_piped_errors


@pytest.mark.slow
@isolated
def test_the_windows_archive_serves_an_editor_with_no_network(packed_model, tiny_folder, tmp_path):
    """This is one test, because a new Windows takes long to make."""
    bundle = unpacked("foretype-windows-x64.zip", tmp_path)
    adapt_to_wine(bundle, tmp_path)
    with wine(tmp_path / "home") as (program, environment):
        windows = Installed([program, bundle / "bin/foretype.exe"], environment)
        assert "is now HuggingFaceTB/SmolLM2-135M" in windows.printed("unpack", windows_path(packed_model))
        windows.printed("use", "smollm2-135m")  # Wine converts the weights too slowly for an editor's wait.
        assert "FAIL" not in windows.printed("doctor")
        settings = json.loads(re.sub(r"(?m)^//.*", "", windows.printed("setup", "vscode")))
        assert settings["foretype.executable"] == windows_path(bundle / "bin/foretype-lsp.exe")

        (project := tmp_path / "my café").mkdir()
        (project / "prices.py").write_bytes(b"def total_with_tax(prices):\r\n    return 1.2 * sum(prices)\r\n")
        root = "file:///z%3A" + quote(str(project))
        start = with_piped_errors([program, bundle / "bin/foretype-lsp.exe"], environment)
        with Editor(program=start, initialize={"rootUri": root}) as editor:
            editor.wait_ready()
            text = "def add(a, b):\r\n    return a + b\r\n\r\n\r\ndef subtract(a, b):\r\n    ret§\r\n"
            buffer = editor.open(text, f"{root}/sums.py", "python")
            assert buffer.accepted(kind=1).startswith(text.replace("§", "urn a - b"))
            caller = editor.open("import prices\r\n\r\nprint(prices.tot§\r\n", f"{root}/app.py", "python")
            assert caller.texts(kind=1)[0].startswith("al_with_tax(")  # It has read the other file.
            refusal = editor.send("foretype/unpack", {"path": windows_path(project / "prices.py")}).result(300)
            assert "my café\\prices.py is not a packed model" in refusal["error"]["message"]
            status = windows.printed("status")
            assert "started by an editor" in status
            assert re.search("model +HuggingFaceTB/SmolLM2-135M, cpu", status)

            other = shutil.copytree(tiny_folder, tmp_path / "petit modèle")
            assert windows.printed("use", windows_path(other)) == "The model is now petit modèle.\n"
            assert re.search("model +petit modèle, cpu", windows.printed("status"))

        assert "started by an editor" in windows.printed("status")  # The server outlives the editor.
        assert "Stopped" in windows.printed("stop")
        assert b"No server is running" in windows.run("status").stderr
        assert "Traceback" not in windows.printed("logs")
        with windows.serving("--model", "smollm2-135m") as url:
            check_the_readmes_request(url)
