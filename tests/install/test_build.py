"""What the build decides for platforms that this machine cannot run."""

import runpy
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from packaging.tags import mac_platforms

from support import ROOT

BUILD = runpy.run_path(str(ROOT / "hatch_build.py"))


@pytest.mark.parametrize(("processor", "machine"), [("aarch64", "arm64"), ("x86_64", "x86_64")])
@pytest.mark.parametrize("python_platform", ["macosx-14.5-{}", "macosx-10.13-universal2"])
def test_pip_accepts_the_wheels_tag_on_every_macos_of_that_processor(processor, machine, python_platform, monkeypatch):
    monkeypatch.setattr("sysconfig.get_platform", lambda: python_platform.format(machine))
    tag = BUILD["platform_tag"](f"{processor}-macos.11.0")
    assert all(tag in mac_platforms(release, machine) for release in ((11, 0), (14, 5), (26, 1)))
    assert tag not in mac_platforms((14, 5), "x86_64" if machine == "arm64" else "arm64")


@pytest.fixture
def faults(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    platforms, binaries = import_module("bundles.platforms").PLATFORMS, import_module("bundles.binaries")
    return lambda name, folder: binaries.binary_faults(platforms[name], folder)


@pytest.mark.slow
def test_a_macos_library_that_is_missing_or_for_a_later_system_fails_the_build(faults, tmp_path):
    (bundle := tmp_path / "bundle").mkdir()

    def link(name, release, code, *flags):
        (tmp_path / "code.c").write_text(code)
        command = [sys.executable, "-m", "ziglang", "cc", "-target", f"aarch64-macos.{release}", "-O1", "-shared"]
        command.append(f"-Wl,-install_name,@rpath/{name}")
        subprocess.run([*command, tmp_path / "code.c", "-o", bundle / name, *flags], check=True)

    link("libone.dylib", "11.0", "int one(void) { return 1; }")
    link(
        "two.so",
        "11.0",
        "int one(void); int two(void) { return one(); }",
        bundle / "libone.dylib",
        "-Wl,-rpath,@loader_path",
    )
    assert faults("macos-arm64", bundle) == []
    link("libone.dylib", "15.0", "int one(void) { return 1; }")
    assert faults("macos-arm64", bundle) == ["libone.dylib needs macOS 15"]
    (bundle / "libone.dylib").unlink()
    assert faults("macos-arm64", bundle) == ["two.so needs @rpath/libone.dylib"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs kernels that were built for Linux")
@pytest.mark.parametrize("name", ["windows-x64", "macos-arm64"])
def test_a_library_for_another_platform_fails_the_build(faults, name, tmp_path):
    shutil.copy(ROOT / "models/runners/native/lib/baseline.so", tmp_path)
    assert faults(name, tmp_path) == ["baseline.so is not for this platform"]
