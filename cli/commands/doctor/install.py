"""Checks that Foretype's dependencies are installed and can be imported."""

import platform
import subprocess
import sys
from importlib import metadata

from packaging.requirements import Requirement

from ....installation import TORCH_PACKAGES, reinstall_cure
from . import Finding

_IMPORTS = """
import importlib.util, numpy, tokenizers, tree_sitter
if importlib.util.find_spec("torch"):
    import torch
from foretype.models.runners.native.library import instruction_sets
instruction_sets()
"""


def check_install() -> Finding:
    faults = []
    for needed in map(Requirement, metadata.requires("foretype") or []):
        if needed.marker is not None and not needed.marker.evaluate({"extra": ""}):
            continue
        try:
            if not needed.specifier.contains(found := metadata.version(needed.name), prereleases=True):
                faults.append(f"{needed.name} is {found}, but {needed.specifier} is needed")
        except metadata.PackageNotFoundError:
            if needed.name not in TORCH_PACKAGES:  # What needs those says so.
                faults.append(f"{needed.name} is missing")
    if not faults and (fault := _import_error()):
        faults.append(f"a library does not load ({fault})")
    if faults:
        return Finding("FAIL", "install", f"The install is incomplete: {'; '.join(faults)}. {reinstall_cure()}")
    return Finding("ok", "install", f"Foretype {metadata.version('foretype')} on Python {platform.python_version()}")


def _import_error() -> str:
    """Tries the imports in a subprocess, because a library built for another CPU crashes its importer."""
    ran = subprocess.run([sys.executable, "-P", "-c", _IMPORTS], capture_output=True)
    last_line = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return (last_line[:200] or f"it ends the process with code {ran.returncode}") if ran.returncode else ""
