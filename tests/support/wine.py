"""Runs the Windows archive under Wine. The changes here are for Wine 8 alone: Windows needs none of them."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

from support.editor import lacking

# Wheels that are written in Rust import this function, which Wine lacks. It needs no C runtime.
_RANDOM_BYTES = """
__declspec(dllimport) unsigned char SystemFunction036(void *buffer, unsigned long length);
__declspec(dllexport) int ProcessPrng(void *buffer, unsigned long long length) {
    return SystemFunction036(buffer, (unsigned long)length);
}
int _DllMainCRTStartup(void *module, unsigned long reason, void *reserved) { return 1; }
"""


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def with_piped_errors(command, environment):
    """Under Wine, Python does not start if its standard error is one of Linux's files."""
    return ["env", "-i", *map("=".join, environment.items()), "bash", "-c", 'exec "$@" 2> >(cat >&2)', "-", *command]


def adapt_to_wine(bundle, scratch):
    (bundle / "python/DLLs/_wmi.pyd").unlink()  # It calls a function that Wine lacks.
    (source := scratch / "random.c").write_text(_RANDOM_BYTES)
    (exports := scratch / "advapi32.def").write_text("LIBRARY advapi32.dll\nEXPORTS\nSystemFunction036\n")
    zig, imports = [sys.executable, "-m", "ziglang"], scratch / "advapi32.lib"
    subprocess.run([*zig, "dlltool", "-m", "i386:x86-64", "-d", exports, "-l", imports], check=True)
    subprocess.run(
        [*zig, "clang", "-target", "x86_64-windows-gnu", "-c", source, "-o", scratch / "random.o"], check=True
    )
    library = f"/out:{bundle}/python/bcryptprimitives.dll"
    subprocess.run([*zig, "lld-link", "/dll", "/noimplib", library, scratch / "random.o", imports], check=True)


@contextmanager
def wine(home):
    """Gives Wine's path and an environment with a new Windows in `home`. All of its processes end with the block."""
    program = shutil.which("wine") or lacking("wine")
    environment = {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",  # Wine's own scripts need this. The Windows programs get a PATH of their own.
        "LANG": "C.UTF-8",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d;ucrtbase=n,b",
    }
    (home / ".wine").mkdir(parents=True)
    quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "timeout": 300}
    # If a later command started Wine's services, they would hold that command's output open.
    subprocess.run(["wineserver", "--persistent"], check=True, **quiet)
    try:
        subprocess.run([program, "wineboot", "--init"], check=True, **quiet)
        subprocess.run([program, "winecfg", "-v", "win10"], check=True, **quiet)
        yield program, environment
    finally:
        subprocess.run(["wineserver", "--kill"], check=True, **quiet)
