"""Keeps a running server's model and the settings file's `model` the same, whichever of them is changed.

The server calls `follow` at each request. The rest runs where models are loaded, one change at a time.
"""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from ..errors import ForetypeError, UsageError, describe_error
from ..files import FileState, file_state
from ..models.checkpoints.hub import ModelSource
from ..server.loads import LoadQueue
from ..server.served_model import ServedModel
from ..server.slot import ModelSlot
from .model_setting import fixed_by, write_model
from .setting_sources import model_source, read_settings, settings_path

_STILL_S = 0.5
_CANCELLED = "The change of model was cancelled."


class FollowedSetting:
    def __init__(
        self,
        flags: Mapping[str, object],
        source: ModelSource | None,
        slot: ModelSlot,
        loads: LoadQueue,
        load: Callable[[ModelSource | None], ServedModel],
    ) -> None:
        """`source` is the model that the server starts with."""
        self._flags, self._source, self._slot, self._loads, self._load = flags, source, slot, loads, load
        self._path = settings_path(flags).absolute()
        self._stamp = file_state(self._path)
        self.problem = ""

    def load_and_save(self, name: str, is_abandoned: Callable[[], bool]) -> ServedModel:
        if is_abandoned():
            raise UsageError(_CANCELLED)
        source = model_source(name, self._path.parent)
        model = self._load_beside_current(source)
        try:
            if is_abandoned():
                raise UsageError(_CANCELLED)
            write_model(self._path, str(source))
        except BaseException:
            model.close()
            raise
        self._source, self.problem = source, ""
        return model

    def follow(self) -> None:
        if (stamp := file_state(self._path)) != self._stamp:
            self._stamp = stamp
            self._loads.add(lambda: self._change_to_files_model(stamp))

    def _change_to_files_model(self, stamp: FileState) -> None:
        time.sleep(_STILL_S)  # An editor may save a file in two steps.
        if file_state(self._path) != stamp or self._slot.unfinished_load:
            self._stamp = ()  # A later request looks again.
            return
        source = self._source
        with suppress(ForetypeError):  # A file that cannot be read changes nothing.
            settings = read_settings(self._flags)
            if not fixed_by(settings, self._flags):
                source = settings.model
        self.problem = ""
        if source != self._source:
            self._slot.change(lambda: self._load_from_file(source))

    def _load_from_file(self, source: ModelSource | None) -> ServedModel:
        try:
            model = self._load_beside_current(source)
        except UsageError as error:
            self.problem = str(error)
            raise
        self._source = source
        return model

    def _load_beside_current(self, source: ModelSource | None) -> ServedModel:
        try:
            return self._load(source)
        except (ForetypeError, OSError) as error:
            still = f" Still using {self._slot.model.name}." if self._slot.model else ""
            raise UsageError(describe_error(error) + still) from None
