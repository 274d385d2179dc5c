"""Compiles the CPU kernels when the package is built, once for each instruction set that the platform may have.

The compiler is the `ziglang` wheel, a build requirement, so the machine needs none of its own.
"""

import os
import platform
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NATIVE = Path(__file__).parent / "models/runners/native"
SOURCES = sorted((NATIVE / "kernels").glob("*.c"))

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


def compile_kernels(target: str, instruction_set: str, output: Path, *arguments: str | Path) -> None:
    """Compiles for a Zig target such as `x86_64-linux-gnu`."""
    features = INSTRUCTION_SETS[target.partition("-")[0]][instruction_set]
    flags = [
        "-target",
        target,
        f"-mcpu={features}",
        "-std=gnu11",
        "-O3",
        "-fno-math-errno",
        "-fvisibility=hidden",
        "-s",
    ]
    command = [sys.executable, "-m", "ziglang", "cc", *flags, *SOURCES, *arguments, "-o", output, "-lm", "-pthread"]
    subprocess.run(command, check=True)


def host_target() -> str:
    """Describes this Python, which may be emulated on another processor, or use musl as its C library."""
    built_for = sysconfig.get_config_var("HOST_GNU_TYPE") or ""
    machine = (sysconfig.get_platform() if sys.platform == "win32" else platform.machine()).lower()
    processor = "aarch64" if machine.endswith(("aarch64", "arm64")) else "x86_64"
    if not machine.endswith(("aarch64", "arm64", "x86_64", "amd64")):
        raise RuntimeError(f"Foretype has no kernels for {machine}. Use a 64-bit Python on an x86 or Arm processor.")
    linux = "linux-musl" if "musl" in built_for else "linux-gnu.2.17"
    return f"{processor}-{ {'darwin': 'macos.11.0', 'win32': 'windows-gnu'}.get(sys.platform, linux) }"


class KernelBuildHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        target = host_target()
        suffix = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")
        (libraries := NATIVE / "lib").mkdir(exist_ok=True)
        # Each library is moved into place whole, because a running server may have the old one mapped.
        with tempfile.TemporaryDirectory(dir=libraries) as scratch:
            # Zig's cache would otherwise stay in the cache folder of whoever installs, which in an image is root.
            # CI builds four times, and names a cache that lasts.
            cache = os.environ.get("KERNELS_CACHE", scratch)
            os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = cache
            for name in INSTRUCTION_SETS[target.partition("-")[0]]:
                compile_kernels(target, name, built := Path(scratch, name + suffix), "-shared", "-fPIC")
                built.replace(libraries / built.name)
        platform_tag = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform_tag}")
        build_data["artifacts"].append(f"/models/runners/native/lib/*{suffix}")
