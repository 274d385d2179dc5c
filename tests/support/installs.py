"""An install of Foretype in a folder whose name is hard to quote."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import ROOT
from support.commands import FORETYPE

HARD_NAME = 'Zoë\'s "tools", (v2) 100% #1 李😀'
HARDEST_NAME = HARD_NAME + " [x] {y} $5"  # Vim and Neovim can show no help from such a folder.


@dataclass
class Install:
    folder: Path
    packages: Path

    @property
    def plugins(self):
        return self.packages / "foretype/editors"

    def printed_setup(self, client):
        return subprocess.run([self.folder / "bin/foretype", "setup", client], capture_output=True, check=True).stdout

    def upgrade_python(self):
        """A new Python has another folder for its packages."""
        self.packages = self.packages.parent.rename(self.folder / "lib/python3.99") / "site-packages"
        self.write_programs()

    def write_programs(self):
        for name in ("foretype", "foretype-lsp"):
            first_line, rest = FORETYPE.with_name(name).read_text().split("import ", 1)
            script = f"{first_line}import sys; sys.path.insert(0, {str(self.packages)!r})\nimport {rest}"
            (program := self.folder / "bin" / name).write_text(script)
            program.chmod(0o755)


def install_in(folder):
    """It is laid out like a virtual environment. The plugins are copies, and the rest links to this clone."""
    install = Install(folder, folder / "lib/python3.11/site-packages")
    shutil.copytree(ROOT / "editors", install.plugins)
    for entry in (ROOT / ".dev/foretype").iterdir():
        if entry.name not in ("editors", "__pycache__"):
            install.plugins.with_name(entry.name).symlink_to(entry.resolve())
    (install.folder / "bin").mkdir()
    install.write_programs()
    return install
