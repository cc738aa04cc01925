"""Parallel loops: serial kernels on a thread pool.

The pieces depend on the data alone, so results do not change with the number of threads.
Each piece is short, which is what lets Ctrl-C through.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import Context, ContextVar
from numbers import Integral
from typing import Any, TypeVar

import numba

from graphssl.base.progress import Progress

T = TypeVar("T")
_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """Threads that a loop started here will use: every usable core, unless capped."""
    return _limit.get() or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@contextmanager
def thread_limit(n_jobs: int | None) -> Iterator[None]:
    """Cap our threads and BLAS's within a block. None and -1 mean all; -2 spares one core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of threads, or None for all; got {n_jobs!r}.")
    available = thread_count()
    wanted = available if n_jobs is None else n_jobs if n_jobs > 0 else available + 1 + n_jobs
    count = max(1, min(int(wanted), available))
    with _capped(count), _libraries().limit(limits=count) if count < available else nullcontext():
        yield


def serial_blas(needed: bool = True) -> AbstractContextManager[Any]:
    """Keep BLAS to one thread, for a parallel loop whose pieces call it."""
    return _libraries().limit(limits=1, user_api="blas") if needed else nullcontext()


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def _capped(count: int) -> Iterator[None]:
    token = _limit.set(count)
    try:
        yield
    finally:
        _limit.reset(token)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(Context().run(thread_count), thread_name_prefix="graphssl")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # threads do not survive a fork


def in_pieces(
    work: Callable[..., T], total: int, size: int, *args: Any, title: str | None = None
) -> list[T]:
    """Return `work(start, stop, *args)` for each piece of `range(total)`, in order.

    With a `title`, a long loop shows its progress. Loops nested in `work` run serially.
    """
    if total <= size:
        return [work(0, total, *args)]
    starts = range(0, total, max(1, size))
    results: list[Any] = [None] * len(starts)
    tickets = itertools.count()
    abandoned = False

    def take_pieces(progress: Progress) -> None:
        nonlocal abandoned
        try:
            with _capped(1):
                while not abandoned and (piece := next(tickets)) < len(starts):
                    start = starts[piece]
                    results[piece] = work(start, min(start + starts.step, total), *args)
                    progress.show(piece / len(starts))
        except BaseException:
            abandoned = True
            raise

    n_helpers = min(thread_count(), len(starts)) - 1
    helpers = [_pool().submit(take_pieces, Progress(None)) for _ in range(n_helpers)]
    with Progress(title) as progress:
        take_pieces(progress)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results
