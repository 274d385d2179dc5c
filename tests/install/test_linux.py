"""The Linux archives, with a new home folder, no program on the PATH and no network."""

import re
import shutil
import subprocess
import zipfile
from importlib.metadata import version

import pytest

from support import ROOT
from support.bundles import Installed, bare_environment, built, check_the_readmes_request, unpacked
from support.editor import lacking
from support.network import isolated

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return unpacked("foretype-linux-x64.tar.gz", tmp_path_factory.mktemp("archive"))


@pytest.fixture
def installed(bundle, tmp_path):
    return Installed([bundle / "bin/foretype"], bare_environment(tmp_path / "home"))


@isolated
def test_the_archive_and_a_packed_model_answer_the_readmes_request(installed, packed_model):
    assert built("foretype-linux-x64.tar.gz").stat().st_size < 150e6
    installed.printed("unpack", packed_model)
    assert "FAIL" not in installed.printed("doctor")
    with installed.serving() as url:
        check_the_readmes_request(url)


def test_the_archive_has_its_licences_and_nothing_of_the_machine_that_built_it(bundle):
    assert all(path.exists() for path in (bundle / "LICENSE", bundle / "licenses/python", bundle / "licenses/openssl"))
    assert not list(bundle.glob("python/lib/*/site-packages/torch*"))
    assert subprocess.run(["grep", "-rlF", f"{ROOT}/", bundle], capture_output=True).stdout == b""


def test_the_users_own_python_settings_and_working_folder_change_nothing(installed, tmp_path, monkeypatch):
    packages = tmp_path / "home/.local/lib/python3.12/site-packages"
    packages.mkdir(parents=True)
    (packages / "mine.pth").write_text("import sys; sys.exit('This is not the bundle.')")
    (packages / "pydantic.py").write_text("raise SystemExit('This is not the bundle.')")
    installed.environment |= {"PYTHONPATH": str(packages), "PYTHONHOME": str(tmp_path)}
    monkeypatch.chdir(packages)
    assert installed.printed("--version") == f"foretype {version('foretype')}\n"


def test_the_programs_run_through_links(bundle, installed, tmp_path):
    (tmp_path / "first").symlink_to(bundle / "bin/foretype-lsp")
    (tmp_path / "second").symlink_to("first")
    assert Installed([tmp_path / "second"], installed.environment).printed("--version").startswith("foretype ")


def write_wheel(folder, name, code=""):
    """Writes a tiny package with the name and version of a large one."""
    release = re.search(f"(?m)^{name}==(.*)", (ROOT / "constraints.txt").read_text())[1]
    with zipfile.ZipFile(folder / f"{name}-{release}-py3-none-any.whl", "w") as wheel:
        about = f"{name}-{release}.dist-info"
        wheel.writestr(f"{name}/__init__.py", code)
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {release}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")


@isolated
def test_what_needs_torch_names_the_command_that_adds_it_whole_or_not_at_all(bundle, installed, tiny_folder, tmp_path):
    for flags in (["--dtype", "float32"], ["--device", "cuda"]):
        assert (
            b"run `foretype add-torch`" in installed.run("complete", "--model", tiny_folder, *flags, stdin=b"x").stderr
        )
    (driver := tmp_path / "home/nothing/nvidia-smi").parent.mkdir()
    driver.touch(0o755)
    assert "to use one, run `foretype add-torch`" in installed.printed("models")
    assert b"foretype add-torch" in installed.run("complete", "--model", tiny_folder, stdin=b"x").stderr

    (wheels := tmp_path / "my wheels").mkdir()
    write_wheel(wheels, "torch", "raise ImportError('no libcuda')")
    assert b"torch was not added, for the reason" in installed.run("add-torch", "--wheels", wheels).stderr
    write_wheel(wheels, "transformers")
    assert b"does not load here (ImportError: no libcuda)" in installed.run("add-torch", "--wheels", wheels).stderr
    assert not list((tmp_path / "home/.local/share/foretype/torch").iterdir())

    write_wheel(wheels, "torch", "NAME = 'added'")
    assert "Added torch" in installed.printed("add-torch", "--wheels", wheels)
    assert "installed already" in installed.printed("add-torch")
    python = Installed([bundle / "python/bin/python3.12"], installed.environment)
    assert python.printed("-c", "import torch; print(torch.NAME)") == "added\n"
    assert not list(bundle.glob("python/lib/*/site-packages/torch*"))  # An update would delete it there.


@pytest.mark.skipif(not (ROOT / "dist/foretype-linux-arm64.tar.gz").exists(), reason="needs `make dist`")
@isolated
def test_the_arm_archive_writes_the_same_text_under_an_emulator(installed, tiny_folder, tmp_path):
    """The emulator would take minutes to convert a real model's weights."""
    emulator = shutil.which("qemu-aarch64") or lacking("qemu-user")
    bundle = unpacked("foretype-linux-arm64.tar.gz", tmp_path)
    python = [emulator, "-L", "/usr/aarch64-linux-gnu", bundle / "python/bin/python3.12"]
    arm = Installed([*python, "-m", "foretype.cli.main"], bare_environment(tmp_path / "arm home"))
    arguments = ("complete", "--model", tiny_folder, "--max-tokens", 8)
    assert arm.printed(*arguments, stdin=b"def add(") == installed.printed(*arguments, stdin=b"def add(") != ""
