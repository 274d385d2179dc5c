"""Downloading over a connection that breaks, through a proxy, and under a company's own certificate authority."""

import asyncio
import gc
import logging
import os
import shutil
import signal
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants

from foretype.client.api import status_of
from foretype.client.errors import RefusedError, UnreachableError
from foretype.client.records import ServerAddress
from foretype.client.tls import tls_context
from foretype.engine.backend import UpstreamError
from foretype.engine.upstream.client import UpstreamClient
from foretype.models.checkpoints import downloads
from foretype.models.checkpoints.gguf.quants import quant_file, quants_of
from foretype.models.checkpoints.hub import local_path, model_path
from foretype.models.checks.hashes import known_hash
from foretype.models.errors import FetchError

from support.commands import FORETYPE, foretype, wait_until
from support.company_network import company_authority, socks_proxy
from support.hub import Handler, mock_hub

WEIGHTS, SIZE = "model.safetensors", 5_000_000
PAGE = 200, b"<html>Please log in</html>", {"Content-Type": "text/html"}


@pytest.fixture(autouse=True)
def plain_network(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(downloads, "_WAITS_S", (0, 0))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache/hub"))
    monkeypatch.setattr("huggingface_hub.utils._http.time", SimpleNamespace(sleep=lambda _: None))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    yield
    huggingface_hub.close_session()
    tls_context.cache_clear()


@pytest.fixture
def use_hub(monkeypatch):
    """Points this process's own client of the hub, which has already read its variables, at a URL."""

    def use(url):
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", url)

    return use


@pytest.fixture
def model(tiny_folder, tmp_path):
    """Its weights are never loaded, so they can be large enough to arrive in many pieces."""
    folder = shutil.copytree(tiny_folder, tmp_path / "model")
    (folder / WEIGHTS).write_bytes(os.urandom(SIZE))
    return folder


@pytest.fixture
def hub(model, tmp_path, monkeypatch, use_hub):
    with mock_hub(tmp_path, monkeypatch) as server:
        server.models["owner/model"] = model
        use_hub(server.url)
        yield server


def fetch():
    return model_path("owner/model", with_tokenizer=True) / WEIGHTS


def is_same(path, model):
    return path.read_bytes() == (model / WEIGHTS).read_bytes()


def parts():
    return list(Path(constants.HF_HUB_CACHE).glob("*/blobs/*.incomplete"))


def fail_after_cut(hub, reply):
    hub.cuts[WEIGHTS] = [0.6]
    hub.interfere = lambda request: reply if hub.served[WEIGHTS] and WEIGHTS in request.path else None


@pytest.mark.parametrize("uses_xet", [False, True])
@pytest.mark.parametrize("cuts", [[0.6], [0.1, 0.2, 0.2, 0.3, 0.4, 0.5, 0.5, 0.6]])
def test_a_cut_download_fetches_only_the_rest(cuts, uses_xet, hub, model, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    hub.cuts, hub.uses_xet = {WEIGHTS: list(cuts), "tokenizer.json": [0.6]}, uses_xet
    assert is_same(fetch(), model)
    assert hub.served == {file.name: file.stat().st_size for file in model.iterdir()}
    assert (hub.headers[WEIGHTS]["Range"], parts()) == (f"bytes={SIZE * 6 // 10}-", [])
    assert ("Authorization" in hub.headers[WEIGHTS], "/xet-token" in hub.requests) == (not uses_xet, False)


@pytest.mark.parametrize(
    ("reply", "words"), [((503, b"", {}), r"stopped at 60% \(it answered 503\)"), (PAGE, "not the hub's.*log in")]
)
def test_a_later_run_goes_on_from_there_with_true_progress(reply, words, hub, model, caplog, monkeypatch):
    fail_after_cut(hub, reply)
    with pytest.raises(FetchError, match=words):
        fetch()
    assert local_path("owner/model", with_tokenizer=True) is None
    hub.interfere = lambda request: None
    monkeypatch.setattr(downloads, "_REPORT_S", 0)
    with caplog.at_level(logging.INFO, "foretype"):
        caplog.clear()
        assert (is_same(fetch(), model), hub.served[WEIGHTS]) == (True, SIZE)
    steps = [line.partition(": ")[2] for line in caplog.messages if line.startswith(f"Downloading {WEIGHTS}: ")]
    shares = [int(step.partition("%")[0]) for step in steps]
    assert (steps[0], steps[-1], shares) == ("60% of 5 MB", "100% of 5 MB", sorted(shares))


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_process_that_is_ended_at_60_percent_leaves_its_part_for_the_next(ending, status, hub, tiny_folder, tmp_path):
    hub.models["owner/model"], hub.cuts[WEIGHTS], hub.uses_xet = tiny_folder, [0.6], True
    size, ended = (tiny_folder / WEIGHTS).stat().st_size, threading.Event()
    hub.after_cut = ended.wait  # The connection stays open, and silent.
    arguments = ["pack", "owner/model", "--output", tmp_path / "pack"]
    with subprocess.Popen([FORETYPE, *arguments], stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: hub.served[WEIGHTS] and [part.stat().st_size for part in parts()] == [int(size * 0.6)])
            process.send_signal(ending)
            assert (process.wait(), b"Traceback" in process.stderr.read()) == (status, False)
        finally:
            ended.set()
            process.kill()
    assert (foretype(*arguments).returncode, hub.served[WEIGHTS]) == (0, size)


def test_a_server_that_ignores_ranges_still_gives_a_sound_file_and_is_not_asked_for_ever(hub, model):
    hub.has_ranges, hub.cuts[WEIGHTS] = False, [0.6] * 4
    with pytest.raises(FetchError, match="stopped at 60%"):
        fetch()
    assert is_same(fetch(), model)


def test_a_damaged_part_is_fetched_again_and_a_damaged_file_never_enters_the_cache(hub, model):
    fail_after_cut(hub, (503, b"", {}))
    with pytest.raises(FetchError):
        fetch()
    parts()[0].write_bytes(bytes(1000))
    hub.interfere = lambda request: None
    path = fetch()
    assert is_same(path, model)

    path.resolve().unlink()
    wrong = 200, bytes(SIZE), {}
    hub.interfere = lambda request: wrong if request.command == "GET" and WEIGHTS in request.path else None
    with pytest.raises(FetchError, match="arrived damaged"):
        fetch()
    assert (path.exists(), parts()) == (False, [])


def test_two_downloads_of_one_file_fetch_it_once(hub, model):
    fetch().resolve().unlink()
    commit = next(Path(constants.HF_HUB_CACHE).glob("*/snapshots/*")).name
    with ThreadPoolExecutor(3) as pool:
        paths = list(pool.map(lambda _: downloads.download_file("owner/model", commit, WEIGHTS), range(3)))
    assert (is_same(paths[0], model), hub.served[WEIGHTS]) == (True, 2 * SIZE)


@pytest.mark.parametrize("has_links", [True, False])
def test_the_hubs_own_client_can_use_the_file_and_its_hash_is_known(has_links, hub, model, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_SYMLINKS", not has_links)
    path = fetch()
    assert huggingface_hub.hf_hub_download("owner/model", WEIGHTS, local_files_only=True) == str(path)
    known_hash(path).verify(path)
    stored = [file for file in path.parents[2].rglob("*") if not file.is_symlink() and file.stat().st_size == SIZE]
    assert (path.is_symlink(), len(stored)) == (has_links, 1)


@pytest.mark.parametrize("place", ["/api/", "/tree/", "/config.json", WEIGHTS])
@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (PAGE, "not the hub's"),
        ((200, b"[7]", {}), "not the hub's"),
        ((401, b"<html>", {}), "Check the name"),
        ((403, b"<html>", {}), "answered 403"),
        ((403, b"{}", {"X-Error-Code": "GatedRepo"}), "it is gated"),
        ((404, b"<html>", {}), "answered 404"),
        ((407, b"<html>", {}), "wants a password"),
        ((500, b"<html>", {}), "answered 500. Try again later"),
    ],
)
def test_a_wrong_answer_at_any_step_is_explained_and_spoils_nothing(place, reply, words, hub, model):
    hub.interfere = lambda request: reply if place in request.path else None
    with pytest.raises(FetchError, match=words) as raised:
        fetch()
    assert "<html>" not in str(raised.value)
    hub.interfere = lambda request: None
    assert is_same(fetch(), model)


def test_a_silent_hub_is_given_up_on(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2)
    ended = threading.Event()
    hub.interfere = lambda request: (ended.wait() and PAGE) if "/tree/" in request.path else None
    with pytest.raises(FetchError, match="timed out"):
        fetch()
    ended.set()


def test_a_disk_without_room_is_named_before_the_weights_are_fetched(hub, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=SIZE - 1))
    with pytest.raises(FetchError, match=r"no room at .*Set HF_HOME"):
        fetch()
    assert hub.served[WEIGHTS] == 0


@pytest.mark.parametrize("file", ["refs/main", "trees/*"])
def test_a_damaged_record_in_the_cache_is_written_again(file, hub, model):
    next(fetch().parents[2].glob(file)).write_bytes(b"\xff\xfe\0")
    assert (is_same(fetch(), model), hub.served[WEIGHTS]) == (True, SIZE)


@pytest.mark.parametrize(
    ("variable", "url"),
    [
        ("ALL_PROXY", "socks5://{}"),
        ("HTTP_PROXY", "socks5h://{}"),
        ("all_proxy", "socks://{}/"),
        ("ALL_PROXY", "socks5://ann:secret@{}"),
    ],
)
def test_a_socks_proxy_carries_downloads_and_nothing_else(variable, url, hub, model, script, use_hub, monkeypatch):
    use_hub(f"http://hub.invalid:{hub.server_port}")  # Only the proxy can reach this name.
    hub.cuts[WEIGHTS] = [0.6]
    with socks_proxy(b"ann:secret" * ("@" in url)) as proxy:
        monkeypatch.setenv(variable, url.format(proxy.address))
        assert status_of(ServerAddress(script.url, "")).status == "ok"
        assert "answered" in upstream_error(hub.url)
        assert proxy.hosts == []
        assert (is_same(fetch(), model), hub.served[WEIGHTS], set(proxy.hosts)) == (True, SIZE, {"hub.invalid"})


@pytest.mark.parametrize(
    ("url", "words"),
    [
        *((url, "has no valid URL") for url in ("socks4://{proxy}", "http://ann:secret", "ftp://{proxy}")),
        ("socks5://ann:secret@{proxy}", "Invalid username/password"),
        ("socks5://{proxy}", "Check the network"),
        ("socks5://127.0.0.1:{closed}", "refused"),
    ],
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")  # httpcore2 leaves the socket of a refused login open.
def test_a_wrong_proxy_is_named_without_its_password(url, words, hub, monkeypatch):
    with socks_proxy() as closed:
        port = closed.server_address[1]
    with socks_proxy(b"ann:other") as proxy, pytest.raises(FetchError, match=words) as raised:  # noqa: PT012
        monkeypatch.setenv("ALL_PROXY", url.format(proxy=proxy.address, closed=port))
        fetch()
    assert ("proxy in ALL_PROXY" in str(raised.value), "secret" in str(raised.value)) == (True, False)
    del raised
    gc.collect()


def test_a_proxy_that_wants_a_password_for_https_gets_the_cure(hub, use_hub, monkeypatch):
    monkeypatch.setattr(Handler, "do_CONNECT", lambda request: request.reply(407, b"", {}), raising=False)
    monkeypatch.setenv("HTTPS_PROXY", hub.url)
    use_hub("https://hub.invalid")
    with pytest.raises(FetchError, match=r"the proxy wants a password\. Put it in the proxy's URL"):
        fetch()


def upstream_error(url):
    async def call():
        with pytest.raises(UpstreamError) as raised:
            await anext(UpstreamClient(f"{url}/v1", "", 5).events({}))
        return str(raised.value)

    return asyncio.run(call())


@pytest.fixture
def company(model, tmp_path, monkeypatch, use_hub):
    """A hub with the company's certificate. To the other clients it is a server that answers with an error."""
    authority, context = company_authority(tmp_path)
    with mock_hub(tmp_path, monkeypatch, context) as server:
        server.models["owner/model"], server.authority = model, authority
        server.interfere = lambda request: None if "owner/model" in request.path else (404, b"", {})
        use_hub(server.url)
        tls_context.cache_clear()
        yield server


@pytest.mark.parametrize("place", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "the system"])
def test_a_companys_authority_is_trusted_by_all_three_clients(place, company, model, monkeypatch):
    if place == "the system":  # As in our archives, OpenSSL's own paths lead nowhere.
        nowhere = ssl.DefaultVerifyPaths(None, None, "", "/absent", "", "/absent")
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: nowhere)
        monkeypatch.setattr("httpcore2._ssl.CA_FILE_CANDIDATES", [str(company.authority)])
    else:
        monkeypatch.setenv(place, str(company.authority))
    assert (is_same(fetch(), model), "answered" in upstream_error(company.url)) == (True, True)
    with pytest.raises(RefusedError, match="answered 404"):
        status_of(ServerAddress(company.url, ""))


@pytest.mark.parametrize("system", ["win32", "darwin"])
def test_a_named_authority_is_trusted_on_the_other_systems_too(system, company, model, monkeypatch):
    monkeypatch.setattr("foretype.authorities.sys", SimpleNamespace(platform=system))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(company.authority))
    assert is_same(fetch(), model)


@pytest.mark.parametrize(
    ("file", "cure"),
    [("", "name its PEM file in SSL_CERT_FILE"), *((file, "SSL_CERT_FILE names") for file in ("/absent", __file__))],
    ids=["unset", "absent", "not PEM"],
)
def test_an_unknown_authority_gets_the_cure_from_all_three_clients(file, cure, company, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", file)
    with pytest.raises(FetchError, match=f"not trusted.*{cure}"):
        fetch()
    with pytest.raises(UnreachableError, match=f"not trusted.*{cure}"):
        status_of(ServerAddress(company.url, ""))
    assert (cure in upstream_error(company.url), company.requests) == (True, [])


def test_a_gguf_file_is_chosen_by_its_quantisation_wherever_that_stands_in_its_name():
    sweep, parts = "sweep-next-edit-1.5b.q8_0.v2.gguf", [f"big/m-Q6_K-0000{number}-of-00002.gguf" for number in (2, 1)]
    names = [sweep.replace("v2", "v1"), sweep, "m-Q4_K_M.gguf", "m-f16-Q4_0.gguf", "mmproj-f16.gguf", "q5_0.md", *parts]
    wanted = {"Q8_0": sweep, "q8_0.v1": names[0], sweep: sweep, "q4_k_m": names[2], "Q4_0": names[3], "Q6_K": parts[1]}
    assert {quant: quant_file(names, quant) for quant in wanted} == wanted
    assert [quant_file(names, quant) for quant in ("Q4_K", "F16", "Q5_0")] == [None] * 3
    assert quants_of(names) == ["Q4_0", "Q4_K_M", "Q6_K", "Q8_0"]


def test_a_gguf_file_from_a_later_commit_does_not_hide_the_model_that_is_downloaded(hub, model, monkeypatch):
    folder = fetch().parent
    (model / "model.q8_0.gguf").write_bytes(b"GGUF")
    monkeypatch.setattr("support.hub.COMMIT", "c" * 40)
    assert model_path("owner/model:Q8_0", with_tokenizer=True).parent.name == "c" * 40
    assert local_path("owner/model", with_tokenizer=True) == folder


def test_sweeps_file_is_downloaded_and_found_again_by_its_quantisation(hub, tmp_path):
    (folder := hub.models.setdefault("owner/sweep", tmp_path / "sweep")).mkdir()
    (folder / "sweep-next-edit-1.5b.q8_0.v2.gguf").write_text("GGUF")
    with pytest.raises(FetchError, match="as in owner/sweep:Q8_0"):
        model_path("owner/sweep", with_tokenizer=True)
    path = model_path("owner/sweep:Q8_0", with_tokenizer=True)
    assert (path.read_text(), local_path("owner/sweep:q8_0", with_tokenizer=True)) == ("GGUF", path)


@pytest.mark.parametrize("token", ["hf_secr\u00e9t", "hf_sec\x0bret\x7f"])
def test_a_token_that_was_copied_badly_is_named_and_not_shown(token, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", token)
    with pytest.raises(FetchError, match="HF_TOKEN has a character") as raised:
        fetch()
    assert "hf_sec" not in str(raised.value)
