"""Knows how this Foretype was installed: as a bundle, which has its own Python and no torch, or by pip."""

from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import platformdirs

# A bundle has this file. It lists the tested version of every package, also of those that the bundle leaves out.
BUNDLE_CONSTRAINTS = Path(__file__).with_name("bundle-constraints.txt")
TORCH_PACKAGES = ("torch", "transformers")


def is_bundle() -> bool:
    return BUNDLE_CONSTRAINTS.exists()


def reinstall_cure() -> str:
    if is_bundle():
        return "Install Foretype again, from its archive or its extension."
    return "Install Foretype again: in its folder, run `pip install --force-reinstall .`, or `rm -r .venv; make run`."


def add_torch_command() -> str:
    return "foretype add-torch" if is_bundle() else f"pip install {' '.join(TORCH_PACKAGES)}"


def torch_folder() -> Path:
    """Gives the folder where a bundle keeps torch.

    It is outside the bundle, which may be read-only and which an update deletes. Its name has what the packages must
    match, so that every bundle that can use them finds them, and no other does.
    """
    pins = dict(line.split("==") for line in BUNDLE_CONSTRAINTS.read_text("utf-8").splitlines() if "==" in line)
    versions = "-".join(pins[name] for name in TORCH_PACKAGES)
    abi = EXTENSION_SUFFIXES[0].split(".")[1]  # such as cp312-win_amd64
    return platformdirs.user_data_path("foretype", False) / "torch" / f"{versions}-{abi}"
