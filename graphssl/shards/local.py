"""Run the tasks one after another, keeping each result in a folder so that a build can resume."""

import errno
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.base.files import atomic_write
from graphssl.base.progress import Progress
from graphssl.shards import tasks
from graphssl.shards.sources import Shards
from graphssl.shards.tasks import Arrays, Plan

_MANIFEST = "graphssl-build.json"
_LAYOUT = 1  # of the folder; pieces of another layout are refused


class Folder:
    def __init__(self, shards: Shards, path: Path, limit: float) -> None:
        self.shards, self.path, self.limit = shards, path, limit

    def survey(self, sampled: np.ndarray) -> list[Arrays]:
        return [
            tasks.survey(batch, start, sampled) for batch, start in self._batches("Reading rows")
        ]

    def claim(self, identity: dict[str, Any]) -> None:
        """Make sure that the folder is empty or holds this same build, whose limit then applies."""
        identity, manifest = {"layout": _LAYOUT, **identity}, self.path / _MANIFEST
        self.path.mkdir(parents=True, exist_ok=True)
        drafts = set(self.path.glob(".graphssl-*.tmp"))  # left by a build that was killed
        if manifest.exists():
            stored = json.loads(manifest.read_bytes())
            if changed := [key for key, value in identity.items() if stored.get(key) != value]:
                raise ValueError(
                    f"work_dir {self.path} holds a build with other {' and '.join(changed)}. "
                    "Use another folder, or empty this one."
                )
            self.limit = stored["memory"]
        elif set(self.path.iterdir()) - drafts:
            raise ValueError(f"work_dir {self.path} holds other files. Use an empty or new folder.")
        for draft in drafts:
            draft.unlink()
        text = json.dumps({**identity, "memory": self.limit}, indent=1)
        self._write(manifest, lambda file: file.write(text.encode()))

    def run(self, plan: Plan) -> tuple[Iterator[Any], Iterator[Any]]:
        """The results for each batch, and for each part."""
        plan = self._settled(plan)
        scattered = [
            self._keep(f"batch-{start}", partial(tasks.scatter, batch, start, plan))
            for batch, start in self._batches("Sorting rows into parts")
        ]

        def search(part: int) -> Arrays:
            keys = tasks.keys_of(part)
            return tasks.search(
                [[batch[key] for key in keys] for batch in _opened(scattered)], plan
            )

        searched = []
        with Progress("Searching parts") as progress:
            for part in range(plan.n_parts):
                searched.append(self._keep(f"part-{part}", partial(search, part)))
                progress.show(len(searched) / plan.n_parts)
        return _opened(scattered), _opened(searched)

    def _settled(self, plan: Plan) -> Plan:
        """The plan with the first run's centres, which rounding could move on another machine."""
        split = {"centres": plan.centres, "part_of": plan.part_of}
        with np.load(self._keep("plan", lambda: split)) as stored:
            return plan._replace(centres=stored["centres"], part_of=stored["part_of"])

    def _keep(self, name: str, task: Callable[[], Arrays]) -> Path:
        """The file that holds the task's result, made only if it is not there yet."""
        path = self.path / f"{name}.npz"
        if not path.exists():
            arrays = task()
            self._write(path, lambda file: np.savez(file, allow_pickle=False, **arrays))
        return path

    def _write(self, path: Path, write: Callable[[Any], object]) -> None:
        try:
            with atomic_write(path) as file:
                write(file)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise OSError(
                error.errno,
                f"The disk that holds {self.path} is full; a build needs up to twice the size of X "
                "as float32. Free some space and run again: a work_dir keeps what is done.",
            ) from None

    def _batches(self, title: str) -> Iterator[tuple[np.ndarray, int]]:
        start = 0
        with Progress(title) as progress:
            for batch in self.shards.batches():
                if len(batch):
                    yield batch, start
                start += len(batch)
                progress.show(start / self.shards.shape[0])


def _opened(paths: list[Path]) -> Iterator[Any]:
    for path in paths:
        with np.load(path) as arrays:
            yield arrays
