"""Builds an archive and an extension for each platform, on Linux. Each has Python, our packages and no torch."""

import argparse
import io
import os
import platform as host
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement

from foretype.installation import BUNDLE_CONSTRAINTS, TORCH_PACKAGES
from hatch_build import build_libraries

from .binaries import binary_faults
from .packing import write_archive, write_extension
from .platforms import OLDEST_MACOS, PLATFORMS, PYTHON_VERSION, Platform
from .runtime import add_python

ROOT = Path(__file__).parent.parent
_LAUNCHERS = {"foretype": "", "foretype-lsp": "lsp"}  # with the command that each runs
_NOTICE = """Foretype is under the MIT licence, which is in LICENSE.
The licences of Python and of its libraries are in licenses/. The licence of each Python package is in its .dist-info
folder, in {site_packages}.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platforms", nargs="+", choices=PLATFORMS, default=list(PLATFORMS))
    parser.add_argument("--extensions", nargs="*", choices=PLATFORMS, help="those that get one (default: all)")
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    options = parser.parse_args()
    (downloads := options.out.resolve() / "downloads").mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("KERNELS_CACHE", str(downloads / "zig"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = _build_wheel(scratch)
        own = PLATFORMS["linux-arm64" if host.machine() == "aarch64" else "linux-x64"]
        add_python(own, scratch / "compiler", downloads)
        for platform in (PLATFORMS[name] for name in options.platforms):
            bundle = scratch / platform.name / "foretype"
            add_python(platform, bundle, downloads)
            _add_dependencies(platform, bundle)
            _add_foretype(platform, bundle, wheel)
            _add_launchers(platform, bundle)
            _compile_bytecode(bundle, scratch / "compiler" / own.python)
            shutil.copy(ROOT / "LICENSE", bundle)
            (bundle / "NOTICE").write_text(_NOTICE.format(site_packages=platform.site_packages))
            if faults := binary_faults(platform, bundle):
                raise SystemExit("\n".join([f"The bundle for {platform.name} would not run:", *faults]))
            _report(write_archive(platform, bundle, options.out))
            if options.extensions is None or platform.name in options.extensions:
                _report(write_extension(platform, bundle, ROOT / "dist/foretype.vsix", options.out))
            shutil.rmtree(bundle)


def _report(file: Path) -> None:
    print(f"{file}: {file.stat().st_size / 1e6:.0f} MB", flush=True)


def _build_wheel(folder: Path) -> Path:
    """Builds it with no kernels, since each platform gets its own."""
    command = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--no-hooks",
        "--target",
        "wheel",
        "--directory",
        str(folder),
    ]
    subprocess.run(command, cwd=ROOT, check=True)
    [wheel] = folder.glob("*.whl")
    return wheel


def _add_dependencies(platform: Platform, bundle: Path) -> None:
    site_packages = bundle / platform.site_packages
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    wanted = [line for line in dependencies if Requirement(line).name not in TORCH_PACKAGES]
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--system-certs", "--only-binary=:all:"]
    command += ["--python-platform", platform.uv, "--python-version", PYTHON_VERSION, "--target", str(site_packages)]
    command += ["--link-mode=copy", "--constraint", "constraints.txt", *wanted, "pip"]  # pip is for `add-torch`.
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": f"{OLDEST_MACOS}.0"}
    subprocess.run(command, check=True, cwd=ROOT, env=environment)
    for unused in (site_packages / "bin", *site_packages.glob("numpy/**/tests")):  # Scripts have this machine's paths.
        shutil.rmtree(unused)


def _add_foretype(platform: Platform, bundle: Path, wheel: Path) -> None:
    site_packages = bundle / platform.site_packages
    shutil.unpack_archive(wheel, site_packages, "zip")
    build_libraries(platform.zig, site_packages / "foretype/models/runners/native/lib")
    shutil.copy(ROOT / "constraints.txt", site_packages / "foretype" / BUNDLE_CONSTRAINTS.name)
    shutil.copy(Path(__file__).with_name("sitecustomize.py"), site_packages)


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
    """A bundle may be unpacked where its user cannot write. Bytecode is the same on every platform.

    Nobody edits a bundle's source, so an import need not read that too.
    """
    options = ["-qq", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(bundle.parent)]
    subprocess.run([python, "-m", "compileall", *options, bundle / "python"], check=True)


if __name__ == "__main__":
    main()
