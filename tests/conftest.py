import gc
import os
import signal
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
from hypothesis import settings

from foretype.models.devices import limit_thread_spinning
from foretype.models.telemetry import disable_telemetry

disable_telemetry()
limit_thread_spinning()
os.environ.setdefault("OMP_NUM_THREADS", "1")  # Each worker has one core. Numpy reads this too.
# A shell starts a background job with SIGINT ignored. The servers that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
sys.dont_write_bytecode = False  # Otherwise each run would compile every test, and rewrite its assertions.


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """The objects that imports make last for the whole run, so the garbage collector need not visit them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"real_folder", "instruct_folder"} & set(item.fixturenames):
            item.add_marker("slow")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True, scope="session")
def nothing_of_the_users(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("FORETYPE_")]:
            patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Or each command that we run would compile our source.
        patch.setenv("NODE_COMPILE_CACHE", str(tmp_path_factory.mktemp("node")))  # Likewise for code-server's.
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        patch.setenv("FORETYPE_WEIGHTS_CACHE", str(tmp_path_factory.mktemp("weights")))
        yield


@pytest.fixture(autouse=True, scope="session")
def routes_prepared_once():
    """FastAPI takes longer to prepare an app's routes than most tests take. They hold no state, so apps share them."""
    from fastapi import FastAPI

    prepared = {}

    class SharingApp(FastAPI):
        def include_router(self, router):
            if id(router) in prepared:
                self.routes.extend(prepared[id(router)])
            else:
                count = len(self.routes)
                super().include_router(router)
                prepared[id(router)] = self.routes[count:]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("foretype.server.app.FastAPI", SharingApp)
        yield


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from support.tiny_models import random_model, save

    return save(random_model(), tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_model(tiny_folder):
    from support.engines import load

    return load(tiny_folder)


def downloaded(name):
    from foretype.models.checkpoints.hub import model_path
    from foretype.models.errors import FetchError

    try:
        return model_path(name, with_tokenizer=True)
    except FetchError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def real_folder():
    return downloaded("HuggingFaceTB/SmolLM2-135M")


@pytest.fixture(scope="session")
def instruct_folder():
    return downloaded("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="session")
def real_model(real_folder):
    from support.engines import load

    return load(real_folder, context=2048)


@pytest.fixture(scope="session")
def tuned_model(real_folder):
    from support.engines import load

    return load(real_folder, "auto", context=2048)


@pytest.fixture(scope="session")
def shared_server(tiny_folder):
    from support.scripted_model import SharedServer

    server = SharedServer(tiny_folder)
    yield server
    server.listener.drain(10)


@pytest.fixture
def script(shared_server):
    """A real server whose model writes what the test says."""
    with shared_server.scripted() as server:
        yield server


@pytest.fixture
def whole_lines(script):
    """Has automatic requests give whole lines, however short, with no estimate."""
    script.service.code.swap(replace(script.service.code.model, min_confidence=0))


@pytest.fixture(scope="module")
def shared_editor(shared_server):
    from support.editor import ObservedEditor

    with ExitStack() as stack:
        with shared_server.scripted():  # It needs an app to connect to.
            client = stack.enter_context(ObservedEditor("--server", shared_server.listener.url))
            client.wait_ready()
        yield client


@pytest.fixture
def editor(script, shared_editor, tmp_path):
    """A language server that is connected to `script`, with `tmp_path` as its workspace and no file open."""
    with shared_editor.workspace(tmp_path):
        yield shared_editor


@pytest.fixture(scope="module")
def chat_server(tiny_folder):
    """A server whose chat model writes what the test says, with a language server as its `editor`."""
    from support.editor import ObservedEditor
    from support.scripted_model import scripted

    with (
        scripted(tiny_folder, chat_template="chatml") as script,
        ObservedEditor("--server", script.url) as script.editor,
    ):
        script.editor.wait_ready()
        yield script


@pytest.fixture
def own_servers(tmp_path_factory, monkeypatch):
    """A user with no server running. The servers that the test's editors start end with it."""
    from support.editor import end_servers

    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    yield
    end_servers()


@pytest.fixture(scope="module")
def browser():
    from support.browser import chromium

    with chromium() as launched:
        yield launched
