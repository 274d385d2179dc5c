"""Compiles the CPU kernels when the package is built, once for each instruction set that the platform may have.

The compiler is the `ziglang` wheel, a build requirement, so the machine needs none of its own.
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = Path(__file__).parent / "models/runners/native"
SOURCES = sorted((NATIVE / "kernels").glob("*.c"))
_FLAGS = ("-std=gnu11", "-O3", "-fno-math-errno", "-fvisibility=hidden", "-fPIC", "-pthread", "-s")

# The names are those that `kernels/cpu.c` gives, and the values are Zig's names for the processors' features.
_AVX2 = "baseline+avx2+fma+f16c"
INSTRUCTION_SETS = {
    "x86_64": {
        "baseline": "baseline",
        "avx2": _AVX2,
        "avxvnni": f"{_AVX2}+avxvnni",
        "avx512vnni": f"{_AVX2}+avx512bw+avx512dq+avx512vl+avx512vnni",
    },
    "aarch64": {"baseline": "baseline", "dotprod": "baseline+dotprod"},
}


def compile_kernels(
    target: str, instruction_set: str, output: Path, *flags: str | Path, cache: Path, sources: Sequence[Path] = SOURCES
) -> None:
    """Compiles for a Zig target such as `x86_64-linux-gnu`. Zig keeps its work in the folder `cache`."""
    cache = Path(os.environ.get("KERNELS_CACHE", cache))  # CI builds several times, and names a cache that lasts.
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": str(cache), "ZIG_LOCAL_CACHE_DIR": str(cache)}
    zig: list[str | Path] = [sys.executable, "-m", "ziglang", "cc", "-target", target, *_FLAGS, *flags]
    features = INSTRUCTION_SETS[target.partition("-")[0]][instruction_set]
    objects = [output.with_name(f"{source.stem}.o") for source in sources]
    for source, built in zip(sources, objects, strict=True):
        subprocess.run([*zig, f"-mcpu={features}", "-c", source, "-o", built], check=True, env=environment)
    # Zig builds its C runtime anew for each processor that it links for, which for Windows takes a minute.
    subprocess.run([*zig, "-mcpu=baseline", *objects, "-o", output, "-lm"], check=True, env=environment)


def host_target() -> str:
    """Describes this Python, which may be emulated on another processor, or use musl as its C library."""
    built_for = sysconfig.get_config_var("HOST_GNU_TYPE") or ""
    machine = (sysconfig.get_platform() if sys.platform == "win32" else platform.machine()).lower()
    processor = "aarch64" if machine.endswith(("aarch64", "arm64")) else "x86_64"
    if not machine.endswith(("aarch64", "arm64", "x86_64", "amd64")):
        raise RuntimeError(f"Foretype has no kernels for {machine}. Use a 64-bit Python on an x86 or Arm processor.")
    linux = "linux-musl" if "musl" in built_for else "linux-gnu.2.17"
    return f"{processor}-{ {'darwin': 'macos.11.0', 'win32': 'windows-gnu'}.get(sys.platform, linux) }"


def library_suffix(target: str) -> str:
    return ".dylib" if "macos" in target else ".dll" if "windows" in target else ".so"


def build_libraries(target: str, folder: Path) -> None:
    """Writes a library for each of the target's instruction sets."""
    folder.mkdir(exist_ok=True)
    # Each library is moved into place whole, because a running server may have the old one mapped.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for name in INSTRUCTION_SETS[target.partition("-")[0]]:
            # Zig's cache would otherwise stay in the cache folder of whoever installs, which in an image is root.
            built = Path(scratch, name + library_suffix(target))
            compile_kernels(target, name, built, "-shared", cache=Path(scratch))
            built.replace(folder / built.name)


def platform_tag(target: str) -> str:
    """On macOS, Python's own platform may be `universal2`, or a release such as 14.5, which is in no tag of pip's."""
    if "macos" in target:
        return f"macosx_11_0_{'arm64' if target.startswith('aarch64') else 'x86_64'}"
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


class KernelBuildHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = host_target()
        build_libraries(target, NATIVE / "lib")
        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag(target)}")
        build_data["artifacts"].append(f"/models/runners/native/lib/*{library_suffix(target)}")
