"""`foretype add-torch` adds torch and transformers to a bundle, for a GPU or for a model that needs them."""

import os
import shutil
import subprocess
import sys
import tempfile
from argparse import Namespace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from ...errors import UsageError
from ...installation import BUNDLE_CONSTRAINTS, TORCH_PACKAGES, add_torch_command, is_bundle, torch_folder
from ...models.devices import has_torch

_PIP_INSTALL = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", "--root-user-action=ignore"]
_IMPORTS = "import sys; sys.path.append(sys.argv[1]); import torch, transformers"


def run(flags: Namespace) -> int:
    if not is_bundle():
        if not has_torch():
            raise UsageError(f"This Foretype was installed by pip. In its environment, run `{add_torch_command()}`.")
        print(f"torch {version('torch')} is installed already.")
        return 0
    if (folder := torch_folder()).exists():
        print(f"torch is installed already. To install it anew, first delete {folder}")
        return 0
    folder.parent.mkdir(parents=True, exist_ok=True)
    # The folder appears only when it is whole, so a failed download leaves Foretype as it was.
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        packages = Path(scratch, "packages")
        print("Downloading torch. With its libraries for a GPU, it takes up to 6 GB.", flush=True)
        if flags.wheels is not None:
            _install_with_pip(packages, "--no-index", f"--find-links={Path(flags.wheels).resolve()}")
        elif not _install_with_uv(packages, Path(scratch, "uv")):
            shutil.rmtree(packages, ignore_errors=True)
            _install_with_pip(packages)
        _check_imports(packages)
        packages.rename(folder)
    print(f"Added torch, in {folder}\nRun `foretype stop`, or restart your own server, so that the next one uses it.")
    return 0


def _arguments(packages: Path) -> list[str]:
    """The commands run in the folder of the constraints, because uv would split a path at its spaces."""
    return ["--only-binary=:all:", f"--target={packages}", f"--constraint={BUNDLE_CONSTRAINTS.name}", *TORCH_PACKAGES]


def _install_with_uv(packages: Path, uv_folder: Path) -> bool:
    """uv knows which build of torch suits this machine. Those come from its makers, and not from pip's index."""
    if subprocess.run([*_PIP_INSTALL, f"--target={uv_folder}", "--retries=1", "uv"], capture_output=True).returncode:
        return False
    command = [str(uv_folder / "bin/uv"), "pip", "install", "--no-cache", "--no-config", "--system-certs"]
    command += ["--torch-backend=auto", "--compile-bytecode", f"--python={sys.executable}", *_arguments(packages)]
    run_uv = partial(subprocess.run, cwd=BUNDLE_CONSTRAINTS.parent, env=os.environ | {"UV_HTTP_RETRIES": "1"})
    is_in_reach = run_uv([*command, "--dry-run"], capture_output=True).returncode == 0
    return is_in_reach and run_uv(command).returncode == 0


def _install_with_pip(packages: Path, *flags: str) -> None:
    command = [*_PIP_INSTALL, "--no-cache-dir", "--no-warn-conflicts", *flags, *_arguments(packages)]
    if subprocess.run(command, cwd=BUNDLE_CONSTRAINTS.parent).returncode:
        raise UsageError(
            "torch was not added, for the reason that pip gives above. Set PIP_INDEX_URL for a company's mirror, "
            "PIP_CERT for its certificate authority, or use --wheels FOLDER where there is no network."
        )


def _check_imports(packages: Path) -> None:
    ran = subprocess.run([sys.executable, "-c", _IMPORTS, packages], capture_output=True)
    if ran.returncode:
        reason = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise UsageError(f"torch was not added, because it does not load here ({reason}). The CPU path needs no torch.")
