"""Checkpoints in the cache, so that a second call goes on where the first stopped."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import joblib
import torch

from ...golden.files import cache_folder, replacing

log = logging.getLogger(__name__)


class Stateful(Protocol):
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state_dict: Any, /) -> Any: ...


class Checkpoint:
    """`run` is all that decides the result."""

    def __init__(self, run: object, parts: Mapping[str, Stateful]) -> None:
        self._path, self._parts = cache_folder("checkpoints") / f"{joblib.hash(run)}.pt", parts

    def restore(self, suits: Callable[[dict[str, Any]], bool] = bool) -> dict[str, Any]:
        """What `save` was last given, if it `suits`; else nothing."""
        if not self._path.is_file():
            return {}
        saved = torch.load(self._path, map_location="cpu", weights_only=True)
        if not suits(saved):
            return {}
        for name, part in self._parts.items():
            part.load_state_dict(saved.pop(name))
        log.info("resuming from %s", self._path)
        return saved

    def save(self, **progress: Any) -> None:
        with replacing(self._path) as partial:
            torch.save({name: part.state_dict() for name, part in self._parts.items()} | progress, partial)
