"""The platforms that get a bundle, under the names that each of the build's tools has for them."""

from dataclasses import dataclass

PYTHON_VERSION = "3.12"
OLDEST_MACOS = 14


@dataclass(frozen=True)
class Platform:
    name: str
    conda: str
    uv: str
    zig: str
    vscode: str

    @property
    def is_windows(self) -> bool:
        return self.conda.startswith("win")

    @property
    def python(self) -> str:
        """Gives the interpreter's path in a bundle."""
        return "python/python.exe" if self.is_windows else f"python/bin/python{PYTHON_VERSION}"

    @property
    def standard_library(self) -> str:
        return "python/Lib" if self.is_windows else f"python/lib/python{PYTHON_VERSION}"

    @property
    def site_packages(self) -> str:
        return f"{self.standard_library}/site-packages"


PLATFORMS = {
    platform.name: platform
    for platform in (
        Platform("linux-x64", "linux-64", "x86_64-manylinux_2_28", "x86_64-linux-gnu.2.17", "linux-x64"),
        Platform("linux-arm64", "linux-aarch64", "aarch64-manylinux_2_28", "aarch64-linux-gnu.2.17", "linux-arm64"),
        Platform("windows-x64", "win-64", "x86_64-pc-windows-msvc", "x86_64-windows-gnu", "win32-x64"),
        Platform("macos-arm64", "osx-arm64", "aarch64-apple-darwin", "aarch64-macos.11.0", "darwin-arm64"),
    )
}
