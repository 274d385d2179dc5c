"""`foretype doctor` checks the install, this machine and the server. Each of the three has a module here."""

import os
import shutil
import textwrap
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from ....errors import ForetypeError
from ...setting_sources import read_settings, settings_file


@dataclass(frozen=True)
class Finding:
    verdict: Literal["ok", "note", "skip", "FAIL"]
    subject: str  # what was checked, such as "memory"
    text: str  # for a failure, the cause and how to fix it


def run(flags: Namespace) -> int:
    """Prints the result of each check. It changes nothing and downloads nothing."""
    failures = 0
    for finding in _findings(vars(flags)):
        failures += finding.verdict == "FAIL"
        text = "".join(each if each.isprintable() else " " for each in finding.text)  # It may come from a server.
        lead = f"{finding.verdict:<5} {finding.subject:<11} "
        width = max(shutil.get_terminal_size().columns, 60) if os.isatty(1) else len(lead + text)
        wrapper = textwrap.TextWrapper(width, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False)
        print(wrapper.fill(text), flush=True)
    print(f"\n{failures} of the checks failed." if failures else "\nNo check failed.")
    return int(failures > 0)


def _findings(flags: Mapping[str, object]) -> Iterator[Finding]:
    # Each check is imported only when it is reached, because a broken install may lack its libraries.
    from .install import check_install

    yield (install := check_install())
    try:
        settings = read_settings(flags)
    except ForetypeError as error:
        yield Finding("FAIL", "settings", str(error))
        return
    yield Finding("ok", "settings", str(settings_file(flags) or "No settings file"))

    from .server import check_server, find_server

    server = find_server(settings, flags)
    if install.verdict == "FAIL":
        yield Finding("skip", "model", "Mend the install first.")
    else:
        from .machine import check_machine

        yield from check_machine(settings, is_serving=server.status is not None)
    yield from check_server(server)
