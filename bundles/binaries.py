"""Checks a bundle's programs and libraries without running them, since most are for another machine than this one."""

from collections.abc import Iterator
from pathlib import Path

import lief

from .platforms import OLDEST_MACOS, Platform

_OLDEST_GLIBC = (2, 28)
# Wheels for Linux may count on these. The Windows ones are part of Windows 10.
_LINUX_LIBRARIES = {
    *("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2"),
    *("ld-linux-x86-64.so.2", "ld-linux-aarch64.so.1", "libgcc_s.so.1", "libstdc++.so.6", "libz.so.1"),
}
_WINDOWS_LIBRARIES = {
    *("advapi32", "bcrypt", "bcryptprimitives", "cabinet", "combase", "crypt32", "dbghelp", "iphlpapi", "kernel32"),
    *("msi", "msvcrt", "ntdll", "ole32", "oleaut32", "pdh", "powrprof", "propsys", "psapi", "rpcrt4", "secur32"),
    *("shell32", "shlwapi", "user32", "userenv", "version", "winmm", "ws2_32"),
}


def binary_faults(platform: Platform, bundle: Path) -> list[str]:
    """Lists each file that is for another processor or a later system, or that needs a library that is not there."""
    lief.logging.disable()
    files = [path for path in bundle.rglob("*") if path.is_file()]
    names = {path.name.lower() for path in files}
    faults = []
    for path in filter(_may_be_binary, files):
        if platform.is_windows:
            found = _windows_faults(path, names)
        elif platform.name.startswith("macos"):
            found = _macos_faults(path)
        else:
            found = _linux_faults(path, platform)
        faults += [f"{path.relative_to(bundle)} {fault}" for fault in found]
    return faults


def _may_be_binary(path: Path) -> bool:
    if "pip" in path.parts[-5:]:  # pip has launchers for every Windows, and does not run them.
        return False
    return bool({".so", ".dylib", ".dll", ".pyd", ".exe"} & set(path.suffixes)) or path.match("bin/python3.??")


def _linux_faults(path: Path, platform: Platform) -> Iterator[str]:
    binary = lief.ELF.parse(path)
    processor = lief.ELF.ARCH.AARCH64 if platform.name.endswith("arm64") else lief.ELF.ARCH.X86_64
    if binary is None or binary.header.machine_type != processor:
        yield "is not for this platform"
        return
    tags = (lief.ELF.DynamicEntryRpath, lief.ELF.DynamicEntryRunPath)
    searched = [folder for entry in binary.dynamic_entries if isinstance(entry, tags) for folder in entry.paths]
    # A library in a wheel's `.libs` folder finds its neighbours through the module that loaded it.
    folders = [path.parent, *(Path(folder.replace("$ORIGIN", str(path.parent))) for folder in searched)]
    for name in map(str, binary.libraries):
        if name not in _LINUX_LIBRARIES and not any((folder / name).exists() for folder in folders):
            yield f"needs {name}"
    for requirement in binary.symbols_version_requirement:
        for version in (str(symbol.name) for symbol in requirement.get_auxiliary_symbols()):
            if version.startswith("GLIBC_2") and tuple(map(int, version[6:].split("."))) > _OLDEST_GLIBC:
                yield f"needs {version}"


def _windows_faults(path: Path, bundled_names: set[str]) -> Iterator[str]:
    binary = lief.PE.parse(path)
    if binary is None or binary.header.machine != lief.PE.Header.MACHINE_TYPES.AMD64:
        yield "is not for this platform"
        return
    for name in (str(library).lower() for library in binary.libraries):
        is_windows_own = name.removesuffix(".dll") in _WINDOWS_LIBRARIES or name.startswith("api-ms-win-")
        if not is_windows_own and name not in bundled_names:
            yield f"needs {name}"


def _macos_faults(path: Path) -> Iterator[str]:
    slices = lief.MachO.parse(path)
    binary = None if slices is None else slices.take(lief.MachO.Header.CPU_TYPE.ARM64)
    if binary is None:
        yield "is not for this platform"
        return
    if not binary.has_code_signature:
        yield "is not signed, and macOS on Arm runs only signed code"
    if binary.build_version is not None and binary.build_version.minos[0] > OLDEST_MACOS:
        yield f"needs macOS {binary.build_version.minos[0]}"
    for library in binary.libraries:
        name = str(library.name)
        if library.command == lief.MachO.LoadCommand.TYPE.ID_DYLIB or name.startswith(("/usr/lib/", "/System/")):
            continue
        candidates = [name, *(name.replace("@rpath", str(rpath.path)) for rpath in binary.rpaths)]
        relative = [candidate for candidate in candidates if candidate.startswith("@loader_path")]
        if not any(Path(candidate.replace("@loader_path", str(path.parent))).exists() for candidate in relative):
            yield f"needs {name}"
