"""Puts conda-forge's Python into a bundle.

The packages are unpacked, and not installed. An install would write its folder's path into the programs, and so break
their signatures on macOS. Python finds its files from its own location.
"""

import hashlib
import json
import os
import shutil
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from .platforms import PYTHON_VERSION, Platform

# These serve Tk, compilers or a terminal's line editing, or are Python packages, which come from their wheels.
_UNUSED_PACKAGES = (
    *("tk", "ld_impl", "zstd", "libgomp", "_openmp_mutex", "readline", "ncurses", "libpython", "tzdata"),
    *("pip", "setuptools", "wheel", "packaging"),
)
_UNUSED_FILES = shutil.ignore_patterns(
    *("info", "include", "share", "man", "pkgconfig", "cmake", "libs", "Tools", "Scripts", "compiler_compat"),
    *("test", "idlelib", "tkinter", "turtledemo", "lib2to3", "ensurepip", "config-3.*", "__pycache__"),
    *("*.a", "*.lib", "*.pdb", "_test*", "_tkinter*", "readline.*", "_curses*", "libpython*"),
    *("libgcc_s*.so", "libitm*", "libquadmath*", "vcamp*", "vccorlib*", "_ctypes_test*"),
)


def add_python(platform: Platform, bundle: Path, downloads: Path) -> None:
    for package in _packages(platform, downloads):
        if package["name"].startswith(_UNUSED_PACKAGES):
            continue
        folder = _unpacked(package, downloads)
        shutil.copytree(folder, bundle / "python", symlinks=True, ignore=_UNUSED_FILES, dirs_exist_ok=True)
        licences = bundle / "licenses" / package["name"]
        licences.mkdir(parents=True)
        (licences / "PACKAGE").write_text(f"{package['name']} {package['version']}, under {package['license']}\n")
        if (folder / "info/licenses").exists():
            shutil.copytree(folder / "info/licenses", licences, dirs_exist_ok=True)
    if platform.is_windows:  # Windows looks for the libraries beside the program, and conda's PATH is not set.
        for dll in (bundle / "python/Library/bin").glob("*.dll"):
            dll.replace(bundle / "python" / dll.name)
        shutil.rmtree(bundle / "python/Library")
    else:
        for program in (bundle / "python/bin").iterdir():
            if program != bundle / platform.python:
                program.unlink()
    _replace_links(bundle / "python")
    _isolate(platform, bundle)


def _packages(platform: Platform, downloads: Path) -> list[dict[str, Any]]:
    command = ["micromamba", "create", "--dry-run", "--json", "--prefix", str(downloads / "unused")]
    command += ["--platform", platform.conda, "--channel", "conda-forge", f"python={PYTHON_VERSION}"]
    packages: list[dict[str, Any]] = json.loads(subprocess.check_output(command))["actions"]["LINK"]
    return packages


def _unpacked(package: dict[str, Any], downloads: Path) -> Path:
    folder = downloads / str(package["sha256"])
    if not folder.exists():
        file, partial = downloads / package["fn"], folder.with_suffix(".partial")
        urllib.request.urlretrieve(package["url"], file)
        if hashlib.sha256(file.read_bytes()).hexdigest() != package["sha256"]:
            raise SystemExit(f"{package['fn']} was damaged in its download. Run this again.")
        subprocess.run(["micromamba", "package", "extract", "--quiet", file, partial], check=True)
        partial.rename(folder)
        file.unlink()
    return folder


def _replace_links(folder: Path) -> None:
    """Not every program unpacks links. Only those that a program may load a library by are kept, as copies."""
    links = {path: path.resolve() for path in folder.rglob("*") if path.is_symlink()}
    for link, target in links.items():
        link.unlink()
        is_for_linker = link.suffix == ".so"
        if target.is_file() and not is_for_linker:
            shutil.copy2(target, link)


def _isolate(platform: Platform, bundle: Path) -> None:
    """With a `._pth` file, Python ignores the user's PYTHONPATH, PYTHONHOME and packages, also in a child process."""
    python, library = bundle / platform.python, bundle / platform.standard_library
    extensions = bundle / "python/DLLs" if platform.is_windows else library / "lib-dynload"
    lines = [os.path.relpath(path, python.parent) for path in (library, extensions, bundle / platform.site_packages)]
    lines.append("import site")  # That imports `sitecustomize`.
    name = python.stem if platform.is_windows else python.name
    python.with_name(f"{name}._pth").write_text("".join(f"{line}\n" for line in lines))
    python.with_name("pyvenv.cfg").write_text("include-system-site-packages = false\n")  # Or `site` adds the user's.
