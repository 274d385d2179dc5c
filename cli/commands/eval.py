"""`foretype eval` measures a model on the user's code and writes a report. The work is in `evaluation/`."""

import asyncio
import logging
import os
import signal
import sys
import tempfile
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from ...engine.upstream.client import ErrorWording, UpstreamClient
from ...errors import UsageError
from ...evaluation import humaneval
from ...evaluation.history import holes_since
from ...evaluation.holes import KINDS, Hole, auto_closed
from ...evaluation.next_edits.commits import latest_commits
from ...evaluation.next_edits.editor import started_editor
from ...evaluation.next_edits.replay import Tally, replay
from ...evaluation.report import Report, is_report
from ...evaluation.repository import Repository
from ...evaluation.scores import Result
from ...evaluation.targets import PipelineTarget, ServerTarget, Target, run_evaluation
from ...files import write_whole
from ...text import whole_characters
from ..addresses import api_url
from ..backends import Backends
from ..setting_sources import checked_key, flag, read_settings
from ..settings import CONFIDENCE_BY_EAGERNESS, EDITOR_WINDOW, EVAL_SETTINGS, Settings

_log = logging.getLogger(__name__)

_DEFAULT_HOLES, _DEFAULT_HUNKS = 200, 3000
_URL_CHARS = 4000
_URL_TIMEOUT_S = 300
_DEADLINE_MS = 3_600_000
_SAMPLING = {"max_tokens", "temperature", "top_p"}  # what every OpenAI-style server takes

About = dict[str, object]


def run(flags: Namespace) -> int:
    settings = read_settings(vars(flags))
    _check_flags(flags)
    _exit_cleanly_on_signals()
    path = Path(os.path.expanduser(flags.path))
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name a folder or a file of code.")
    if flags.edits:
        asyncio.run(_replay_edits(Repository(path), flags.places or _DEFAULT_HUNKS))
        return 0
    outputs = _output_paths("foretype-eval" if flags.out is None else flags.out)
    if flags.deadline_ms is None:  # A deadline that suits typing would score a slow prefill as a miss.
        settings = settings.model_copy(update={"deadline_ms": _DEADLINE_MS})
    results: list[Result] = []
    with ExitStack() as closing:
        repository, holes = _choose_holes(path, flags, closing)
        target, about = _local(settings, repository, closing) if flags.url is None else _remote(settings, flags)
        name = whole_characters(path.resolve().name)
        about |= {
            "path": name,
            "seed": flags.seed,
            "auto_close": flags.auto_close,
            "since": flags.since,
            **settings.model_dump(include=_SAMPLING),
        }
        about["version"] = version("foretype")
        try:
            asyncio.run(
                run_evaluation(target, holes, results, is_one_line=repository is None or flags.since is not None)
            )
        finally:
            if results:  # A run can take an hour, so partial results are saved after a failure or Ctrl-C.
                _write(Report(about | {"is_complete": len(results) == len(holes)}, results), outputs)
    return 0


def _exit_cleanly_on_signals() -> None:
    """A signal that is ignored, as under `nohup`, stays ignored."""
    for number in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, _exit_for_signal)


def _exit_for_signal(number: int, _: object) -> None:
    """A running loop exits between two callbacks. An exception raised inside one could be lost, or strand a task."""
    try:
        asyncio.get_running_loop().call_soon_threadsafe(sys.exit, 128 + number)
    except RuntimeError:  # No loop is running.
        sys.exit(128 + number)


async def _replay_edits(repository: Repository, max_hunks: int) -> None:
    tally = Tally()
    async with started_editor(repository.root) as editor:
        try:
            await replay(editor, latest_commits(repository), max_hunks, tally)
        finally:
            if tally.hunks:
                print(tally.table())
    if not tally.hunks:
        raise UsageError(f"No commit modifies the code in {repository.root}. Name a folder that has a longer history.")


def _check_flags(flags: Namespace) -> None:
    for name in (*EVAL_SETTINGS, "since", "auto_close", "url", "out", "seed") if flags.edits else ():
        if getattr(flags, name):
            raise UsageError(f"--edits runs no model and writes no report, so it takes no {flag(name)}.")
    if flags.since is not None and flags.auto_close:
        raise UsageError("--since asks for whole lines, so it takes no --auto-close.")
    if flags.url is None:
        for name in ("url_key", "url_model", "url_suffix", "url_chars"):
            if getattr(flags, name):
                raise UsageError(f"{flag(name)} needs --url. Name the server to measure.")
    for name in (name for name in EVAL_SETTINGS if name not in _SAMPLING):
        if flags.url is not None and getattr(flags, name) is not None:
            raise UsageError(f"--url measures a server as it is, so it takes no {flag(name)}. See --url-model.")


def _output_paths(out: str) -> tuple[Path, Path]:
    """Gives the paths of the JSON and HTML reports. An unwritable path is refused now, not after the run."""
    stem = Path(os.path.expanduser(out))
    stem = stem / "foretype-eval" if stem.is_dir() or out.endswith(("/", os.sep)) else stem
    name = stem.name.removesuffix(".json").removesuffix(".html")
    outputs = stem.parent / f"{name}.json", stem.parent / f"{name}.html"
    for path in (*outputs, *_partial_paths(outputs)):
        is_writable = all(os.access(place, os.W_OK) for place in (path.resolve().parent, path) if place.exists())
        if path.is_dir() or not path.parent.is_dir() or not is_writable:
            raise UsageError(f"Cannot write {path}. Give --out a name in a folder that you can write to.")
        if path.is_file() and path.stat().st_size and not is_report(path.read_bytes()):
            raise UsageError(f"{path} exists, and is not an earlier report. Give --out another name.")
    return outputs


def _partial_paths(outputs: tuple[Path, Path]) -> tuple[Path, Path]:
    return outputs[0].with_suffix(".partial.json"), outputs[1].with_suffix(".partial.html")


def _choose_holes(path: Path, flags: Namespace, closing: ExitStack) -> tuple[Repository | None, list[Hole]]:
    count, seed, auto_close = flags.places, flags.seed, flags.auto_close
    repository: Repository | None
    if flags.since is not None:
        folder = Path(closing.enter_context(tempfile.TemporaryDirectory()))
        repository, holes = holes_since(Repository(path), flags.since, folder, count or _DEFAULT_HOLES, seed)
        if not holes:
            raise UsageError(
                f"No line of code was added to {path} after {flags.since}. Give --since an earlier commit."
            )
    elif path.is_file() and path.name.lower().endswith(humaneval.ENDINGS):
        if auto_close:
            raise UsageError("HumanEval's tasks are whole lines, so they take no --auto-close. Name a folder of code.")
        repository, holes = None, humaneval.read_humaneval(path, count, seed)
    else:
        repository = Repository(path)
        holes = repository.holes(count or _DEFAULT_HOLES, seed, ("brackets",) if auto_close else KINDS)
        holes = list(map(auto_closed, holes)) if auto_close else holes
    if not holes:
        raise UsageError(
            f"{path} has no code to hide a piece of. Secret, ignored, minified and non-UTF-8 files are left out, "
            "as are notebooks, unknown file endings, hidden folders and dependencies. Name a folder of source files."
        )
    if len(holes) < (count or 0):
        _log.warning("It has fewer places than that: %d.", len(holes))
    return repository, holes


def _local(settings: Settings, repository: Repository | None, closing: ExitStack) -> tuple[Target, About]:
    settings = settings.model_copy(update={"replicas": None, "ray_address": None})
    window = settings.context or EDITOR_WINDOW  # It is not fitted to the machine, so that two runs can be compared.
    model = replace(Backends(settings, closing, lambda: None).code(settings.model), editor_window=lambda: window)
    about: About = {
        "model": model.name,
        "device": model.device,
        "precision": model.precision,
        "window": min(model.prompt_format.window, window),
        **settings.model_dump(include={"deadline_ms", "infill_cut", "top_k", "repetition_penalty"}),
        "min_confidence": model.min_confidence,
    }
    return PipelineTarget(model, repository, [model.min_confidence, *CONFIDENCE_BY_EAGERNESS.values()]), about


def _remote(settings: Settings, flags: Namespace) -> tuple[Target, About]:
    url, chars = api_url(flags.url, "--url", settings), flags.url_chars or _URL_CHARS
    key = checked_key(flags.url_key or os.environ.get("FORETYPE_URL_KEY", ""), "--url-key")
    if_refused = "See its log, and try --url-model, fewer --url-chars, or no --url-suffix."
    client = UpstreamClient(url, key, _URL_TIMEOUT_S, ErrorWording("server", "--url", "See its log.", if_refused))
    fields = settings.model_dump(include=_SAMPLING)
    fields |= {"model": flags.url_model} if flags.url_model else {}
    about: About = {"model": flags.url_model or url, "url": url, "url_chars": chars, "url_suffix": flags.url_suffix}
    return ServerTarget(client, fields, chars, flags.url_suffix), about


def _write(report: Report, outputs: tuple[Path, Path]) -> None:
    if not report.about["is_complete"] and any(path.exists() and path.stat().st_size for path in outputs):
        outputs = _partial_paths(outputs)  # Part of a run never replaces an earlier report.
    texts = (report.json(), report.html())
    contents = {path: text.encode(errors="replace") for path, text in zip(outputs, texts, strict=True)}
    write_whole(contents, is_private=True)  # They quote code that other users may not be able to read.
    print(report.table())
    for reason, cause in (("deadline", "ran into the deadline (see --deadline-ms)"), ("error", "failed")):
        if count := sum(result.reason == reason for result in report.results):
            _log.warning("%d of %d requests %s, and count as misses.", count, len(report.results), cause)
    ending = "" if report.about["is_complete"] else ", of the places that were done"
    _log.info("Wrote %s and %s%s. They quote your code.", *outputs, ending)
