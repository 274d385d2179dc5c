"""The key file, `foretype keys`, and a running server that follows them."""

import base64
import hashlib
import logging
import os
import random
import stat
import tomllib
import uuid
from concurrent.futures import ThreadPoolExecutor
from string import ascii_letters, digits

import pytest

from foretype.cli.main import main
from foretype.cli.settings import Settings
from foretype.cli.team.access_policy import access_policy
from foretype.errors import UsageError
from foretype.server.guards import keys as keys_module
from foretype.server.guards.key_file import read_key_file

from support.scripted_model import scripted

FIRST, SECOND, THIRD = (hashlib.sha1(bytes([number])).hexdigest() for number in range(3))

pytestmark = pytest.mark.usefixtures("own_servers")


@pytest.fixture
def file(tmp_path, monkeypatch):
    """The default key file, which a server looks at for every request."""
    monkeypatch.setattr(keys_module, "_FRESH_S", 0)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "foretype").mkdir()
    return tmp_path / "foretype/keys"


@pytest.fixture
def add(capsys):
    def add(*arguments):
        capsys.readouterr()
        assert main(["keys", "add", *arguments]) == 0
        return tomllib.loads(capsys.readouterr().out)

    return add


def entry(name, key):
    return f"{name} sha256:{hashlib.sha256(key.encode()).hexdigest()}\n"


def name_of(script, key):
    """Gives the name that the server has for the key, or None if it refuses the key."""
    reply = script.http.get("/foretype/v1/stats", headers={"Authorization": f"Bearer {key}".strip().encode()})
    return reply.json()["key"] if reply.status_code != 401 else None


@pytest.mark.parametrize(
    "line",
    [
        *("Alice", "alice", "Bob Smith", "bob.smith", "JohnSmith1984", "Zoë", "Alexandra-Konstantinopoulos", "r2d2"),
        *("maria-del-carmen-rodriguez", "mary.jane.watson@example.com", "Team keys", "API_KEYS_2026", "keys:"),
        *("[engineering-team]", "=" * 30, "-" * 30, "*** KEYS ***", "2026-12-31", "https://box.example:8978"),
        *("TeamAPIKeys", "ChristopherLi", "Developers!", "LeonardoDiCaprio", "iOSDevelopers", "APIKeys2026Q3"),
        *("Backend&Frontend", "john2smith@example.com", "backend-team-access-keys", "maria-jose-garcia-lopez"),
        *("2026-12-31T10:00:00Z", "keys-20261231", f"REVOKED {THIRD}", f"old: {THIRD}"),
        *("Server gpu-a100x8b2c4", "// the team", "; old", "x" * 40, "sha256:0123456789abcdef", "alice sha256:"),
    ],
)
def test_a_line_that_cannot_be_a_key_is_none_and_is_named(line, file, tiny_folder, caplog):
    file.write_text(f"{FIRST}\n{line}\n{SECOND}\n", encoding="utf-8")
    with scripted(tiny_folder, api_key_file=file) as script:
        assert [bool(name_of(script, key)) for key in (FIRST, line, line.split()[-1], SECOND)] == [1, 0, 0, 1]
    [warning] = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert warning.startswith(f"Line 2 of {file} is ignored")


def test_keys_as_the_usual_generators_make_them_are_keys(file):
    rng = random.Random(1)
    makers = [
        *(lambda size=size: rng.randbytes(size).hex() for size in (12, 16, 24, 32)),
        *(lambda size=size: base64.b64encode(rng.randbytes(size)).decode() for size in (16, 24, 32)),
        lambda: base64.urlsafe_b64encode(rng.randbytes(32)).decode().rstrip("="),
        lambda: str(uuid.UUID(bytes=rng.randbytes(16))),
        lambda: "sk-team-" + "".join(rng.choices(ascii_letters + digits, k=20)),
        lambda: "".join(rng.choices(ascii_letters + digits + "!$%&*?", k=20)),
        lambda: "correct-horse-battery-staple",
    ]
    made = [make() for make in makers for _ in range(300)]
    file.write_text("\n".join(made))
    assert [key.text for key in read_key_file(file).keys] == made


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_of_version_1_opens_whole_and_keeps_its_lines_when_it_is_changed(encoding, file, add, tiny_folder):
    old = f"# the team\r\n{FIRST}\r\n\r\n  {SECOND}  # Zoë Smith\r\n{THIRD} # replaces {FIRST}"
    file.write_bytes(old.encode(encoding))
    with scripted(tiny_folder, api_key=("by flag",)) as script:
        names = [name_of(script, key) for key in (FIRST, SECOND, THIRD, "by flag")]
        assert (names[1], len({*names}), [name[:4] for name in names].count("key-")) == ("Zoë-Smith", 4, 3)
        new = add("dan")["api_key"]
        assert old in file.read_bytes().decode()
        assert main(["keys", "revoke", names[0]]) == 0
        assert [name_of(script, key) for key in (FIRST, SECOND, THIRD, new)] == [None, *names[1:3], "dan"]


def test_a_file_in_utf16_is_refused_and_left_as_it_is(file):
    file.write_bytes(saved := f"{FIRST}\r\n".encode("utf-16"))
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        read_key_file(file)
    assert main(["keys", "add", "dan"]) != 0
    assert file.read_bytes() == saved


def test_a_key_is_stored_as_a_hash_in_a_private_file_and_the_hash_is_no_key(file, add, tiny_folder):
    key = add("alice")["api_key"]
    line = file.read_text().splitlines()[-1]
    assert (line, stat.S_IMODE(file.stat().st_mode)) == (
        f"alice sha256:{hashlib.sha256(key.encode()).hexdigest()}",
        0o600,
    )
    with scripted(tiny_folder) as script:
        tried = (key, line, line.split()[1], line.split(":")[1], "alice", "")
        assert [name_of(script, text) for text in tried] == ["alice", *[None] * 5]


def test_a_running_server_follows_every_kind_of_edit_and_never_opens_again(file, add, tiny_folder):
    with scripted(tiny_folder) as script:
        assert name_of(script, "") == ""
        alice = add("alice")["api_key"]
        assert (name_of(script, ""), name_of(script, alice)) == (None, "alice")
        file.write_text(entry("bob", FIRST))
        before = file.stat()
        assert (name_of(script, alice), name_of(script, FIRST)) == (None, "bob")
        file.write_text(entry("bob", THIRD))  # The size and the time stay the same.
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert (name_of(script, FIRST), name_of(script, THIRD)) == (None, "bob")
        file.write_bytes(f"# {THIRD}\n{SECOND} # carol\n# café".encode("latin-1"))
        assert (name_of(script, THIRD), name_of(script, SECOND)) == (None, "carol")
        for spoil in (lambda: file.write_text(""), file.unlink, file.mkdir):
            spoil()
            assert (name_of(script, SECOND), name_of(script, "")) == (None, None)


def test_the_log_names_the_person_whatever_other_lines_are_removed(file, tiny_folder, caplog):
    caplog.set_level(logging.INFO, "foretype")
    file.write_text(f"{FIRST}\n{SECOND} # bob\n{THIRD}\n")
    with scripted(tiny_folder) as script:
        for _ in range(2):
            for key in (SECOND, THIRD):
                script.http.get("/v1/models", headers={"Authorization": f"Bearer {key}"})
            file.write_text(f"{SECOND} # bob\n{THIRD}\n")
    logged = [word for message in caplog.messages for word in message.split() if word.startswith("key=")]
    assert logged == ["key=bob", f"key=key-{hashlib.sha256(THIRD.encode()).hexdigest()[:6]}"] * 2


def test_revoking_removes_every_line_of_the_key_and_keeps_the_files_group(file, tiny_folder):
    file.write_text(entry("Alice", FIRST) + f"{FIRST}\n{SECOND} # alice\n" + entry("bob", THIRD))
    group = 4242 if os.getuid() == 0 else os.getgid()
    os.chown(file, -1, group)
    file.chmod(0o640)
    assert main(["keys", "revoke", "ALICE"]) == 0
    assert (file.read_text(), file.stat().st_gid, stat.S_IMODE(file.stat().st_mode)) == (
        entry("bob", THIRD),
        group,
        0o640,
    )


def test_a_mark_before_a_line_ends_its_key(file, tiny_folder):
    file.write_text(f"{FIRST}\nREVOKED {entry('bob', SECOND)}")
    with scripted(tiny_folder) as script:
        assert name_of(script, SECOND) is None


def test_revoking_fails_if_the_key_is_a_setting_too(file, capsys, monkeypatch):
    file.write_text(entry("bob", FIRST))
    monkeypatch.setenv("FORETYPE_API_KEY", FIRST)
    assert (main(["keys", "revoke", "bob"]), file.read_text()) == (1, "")
    assert "also takes it from FORETYPE_API_KEY" in capsys.readouterr().err


@pytest.mark.skipif(os.getuid() != 0, reason="needs root, to give a file away")
def test_root_can_revoke_for_a_service_but_prints_no_fingerprint_of_its_own(file, capsys):
    file.write_text(entry("bob", FIRST))
    os.chown(file, 4242, 4242)
    assert (main(["keys", "add", "alice"]), "sudo -iu" in capsys.readouterr().err) == (1, True)
    assert main(["keys", "revoke", "bob"]) == 0
    assert {path.stat().st_uid for path in file.parent.iterdir()} == {4242}


def test_commands_that_overlap_lose_no_change(file):
    file.write_text(entry("old", FIRST))
    commands = [["keys", "add", f"member{number}"] for number in range(8)] + [["keys", "revoke", "old"]]
    with ThreadPoolExecutor(9) as pool:
        assert set(pool.map(main, commands)) == {0}
    assert sorted(line.split()[0] for line in file.read_text().splitlines()[1:]) == [name for *_, name in commands[:8]]


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["add", "BOB"], "Revoke it first"),
        *((["add", name], "letters, digits") for name in ("a b", "a\nb", "#a", "local", "", "a" * 65)),
        (["revoke", "alice"], "keys list"),
        (["revoke", "bob", "--api-key-file", "/no/such/file"], "no key file"),
        (["add"], "keys add NAME"),
    ],
)
def test_a_mistake_names_the_cure_and_changes_nothing(arguments, cure, file, capsys):
    file.write_text(text := entry("bob", FIRST))
    assert main(["keys", *arguments]) == 1
    assert (cure in capsys.readouterr().err, file.read_text()) == (True, text)


@pytest.mark.parametrize(
    ("text", "message"), [("Team keys\n", "holds no key.*Line 1"), ("# Foretype's keys, version 3.\n", "Upgrade")]
)
def test_a_server_does_not_start_with_a_file_that_gives_it_no_key(text, message, file):
    file.write_text(text)
    with pytest.raises(UsageError, match=message):
        access_policy(Settings())


@pytest.mark.parametrize(
    ("flags", "server", "others"),
    [
        (["--host", "10.1.2.3", "--port", "9"], "https://10.1.2.3:9", {"server_fingerprint"}),
        (["--host", "fd00::1"], "https://[fd00::1]:8978", {"server_fingerprint"}),
        (["--host", "0.0.0.0", "--allow-host", "Box.example"], "https://box.example:8978", {"server_fingerprint"}),
        (["--allow-host", "code.example"], "https://code.example", set()),
        (["--host", "10.1.2.3", "--no-tls"], "http://10.1.2.3:8978", {"allow_http"}),
    ],
)
def test_add_prints_the_settings_for_the_way_in_which_the_server_is_reached(flags, server, others, file, add):
    settings = add("alice", *flags)
    assert (settings["server"], settings.keys()) == (server, {"server", "api_key", *others})
