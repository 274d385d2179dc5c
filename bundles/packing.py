"""Packs a finished bundle into the two files that users get: an archive, and an extension for VS Code."""

import shutil
import tarfile
import zipfile
from pathlib import Path

from .platforms import Platform

_MANIFEST = "extension.vsixmanifest"


def write_archive(platform: Platform, bundle: Path, out: Path) -> Path:
    name = out / f"foretype-{platform.name}"
    if platform.is_windows:
        return Path(shutil.make_archive(str(name), "zip", bundle.parent, bundle.name))

    def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(path := name.with_suffix(".tar.gz"), "w:gz", compresslevel=6) as archive:
        archive.add(bundle, bundle.name, filter=without_owner)
    return path


def write_extension(platform: Platform, bundle: Path, plain_extension: Path, out: Path) -> Path:
    """Copies the plain extension, names the platform in its manifest, and adds the bundle."""
    path = out / f"foretype-{platform.name}.vsix"
    with zipfile.ZipFile(plain_extension) as plain, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as extension:
        for entry in plain.infolist():
            data = plain.read(entry)
            if entry.filename == _MANIFEST:
                data = data.replace(b"<Identity ", f'<Identity TargetPlatform="{platform.vscode}" '.encode())
            extension.writestr(entry, data)
        for file in sorted(bundle.rglob("*")):
            if file.is_file():
                extension.write(file, "extension" / file.relative_to(bundle.parent))
    return path
