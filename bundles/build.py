"""Builds an archive for each platform, on Linux. Each has Python, our packages and no torch."""

import argparse
import io
import os
import platform as host
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement

from hatch_build import INSTRUCTION_SETS, compile_kernels

from .platforms import PLATFORMS, PYTHON_VERSION, Platform
from .runtime import add_python

ROOT = Path(__file__).parent.parent
_LEFT_OUT = ("torch", "transformers")  # The CPU path needs neither.
_LAUNCHERS = {"foretype": "", "foretype-lsp": "lsp"}  # with the command that each runs
_NOTICE = """Foretype is under the MIT licence, which is in LICENSE.
The licences of Python and of its libraries are in licenses/. The licence of each Python package is in its .dist-info
folder, in {site_packages}.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platforms", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    options = parser.parse_args()
    (downloads := options.out / "downloads").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", scratch], cwd=ROOT, check=True)
        [wheel] = scratch.glob("*.whl")
        own = PLATFORMS["linux-arm64" if host.machine() == "aarch64" else "linux-x64"]
        add_python(own, scratch / "compiler", downloads)
        for platform in (PLATFORMS[name] for name in options.platforms):
            bundle = scratch / platform.name / "foretype"
            add_python(platform, bundle, downloads)
            _add_packages(platform, bundle, wheel)
            _add_launchers(platform, bundle)
            _compile_bytecode(bundle, scratch / "compiler" / own.python)
            shutil.copy(ROOT / "LICENSE", bundle)
            (bundle / "NOTICE").write_text(_NOTICE.format(site_packages=f"{platform.standard_library}/site-packages"))
            archive = _write_archive(platform, bundle, options.out)
            print(f"{archive}: {archive.stat().st_size / 1e6:.0f} MB", flush=True)


def _add_packages(platform: Platform, bundle: Path, wheel: Path) -> None:
    site_packages = bundle / platform.standard_library / "site-packages"
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = [line for line in dependencies if Requirement(line).name not in _LEFT_OUT]
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        "--quiet",
        "--system-certs",
        "--only-binary=:all:",
        "--link-mode=copy",
    ]
    command += ["--python-platform", platform.uv, "--python-version", PYTHON_VERSION, "--target", str(site_packages)]
    command += ["--constraint", str(ROOT / "constraints.txt"), *wanted]
    subprocess.run(command, check=True, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"})
    for unused in (site_packages / "bin", *site_packages.glob("numpy/**/tests")):  # Scripts have this machine's paths.
        shutil.rmtree(unused)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site_packages, [name for name in archive.namelist() if "/native/lib/" not in name])
    (kernels := site_packages / "foretype/models/runners/native/lib").mkdir()
    with tempfile.TemporaryDirectory() as scratch:  # Zig also writes import libraries and debugging files.
        for name in INSTRUCTION_SETS[platform.zig.partition("-")[0]]:
            compile_kernels(
                platform.zig, name, built := Path(scratch, name + platform.library_suffix), "-shared", "-fPIC"
            )
            shutil.copy(built, kernels)


def _add_launchers(platform: Platform, bundle: Path) -> None:
    (bundle / "bin").mkdir()
    for name, command in _LAUNCHERS.items():
        if platform.is_windows:
            (bundle / f"bin/{name}.exe").write_bytes(_windows_launcher("lsp_main" if command else "main"))
        else:
            script = Path(__file__).with_name("launcher.sh").read_text()
            (bundle / "bin" / name).write_text(
                script.replace("@PYTHON@", platform.python).replace("@COMMAND@", command)
            )
            (bundle / "bin" / name).chmod(0o755)


def _windows_launcher(function: str) -> bytes:
    """This is what pip makes for a script: distlib's program, the interpreter's path, and a zip file with the code."""
    with zipfile.ZipFile(code := io.BytesIO(), "w") as archive:
        archive.writestr("__main__.py", f"from foretype.cli.main import {function}\nraise SystemExit({function}())\n")
    program = (files("distlib") / "t64.exe").read_bytes()
    return program + b"#!<launcher_dir>\\..\\python\\python.exe\n" + code.getvalue()


def _compile_bytecode(bundle: Path, python: Path) -> None:
    """A bundle may be unpacked where its user cannot write. Bytecode is the same on every platform."""
    options = ["-qq", "-j0", "--invalidation-mode=checked-hash", "-s", str(bundle.parent)]
    subprocess.run([python, "-m", "compileall", *options, bundle / "python"], check=True)


def _write_archive(platform: Platform, bundle: Path, out: Path) -> Path:
    name = out / f"foretype-{platform.name}"
    if platform.is_windows:
        return Path(shutil.make_archive(str(name), "zip", bundle.parent, bundle.name))

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(path := name.with_suffix(".tar.gz"), "w:gz", compresslevel=6) as archive:
        archive.add(bundle, bundle.name, filter=without_owner)
    return path


if __name__ == "__main__":
    main()
