"""`foretype doctor`"""

import os
import shutil
import textwrap
from collections.abc import Iterator, Mapping

from ....errors import ForetypeError
from ...setting_sources import read_settings, settings_file
from .finding import Finding
from .install import check_install


def doctor(flags: Mapping[str, object]) -> int:
    """Changes nothing, and downloads nothing."""
    failures = 0
    for finding in _findings(flags):
        failures += finding.verdict == "FAIL"
        text = "".join(each if each.isprintable() else " " for each in finding.text)  # a server may have written it
        lead = f"{finding.verdict:<5} {finding.subject:<11} "
        width = max(shutil.get_terminal_size().columns, 60) if os.isatty(1) else len(lead + text)
        wrapper = textwrap.TextWrapper(width, lead, " " * len(lead), break_long_words=False, break_on_hyphens=False)
        print(wrapper.fill(text), flush=True)
    print(f"\n{failures} of the checks failed." if failures else "\nNo check failed.")
    return int(failures > 0)


def _findings(flags: Mapping[str, object]) -> Iterator[Finding]:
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

        yield from check_machine(settings, is_serving=server.is_foretype)
    yield from check_server(server)
