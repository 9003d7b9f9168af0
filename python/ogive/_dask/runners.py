"""Who runs the tasks: a Dask cluster, or threads here with the parts in temporary files."""

import concurrent.futures
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ogive import _core
from ogive._common import checks
from ogive._common.extras import extra
from ogive.errors import SettingError

# Seconds between looks for an interruption.
_PATIENCE = 0.04
# Members or folds whose rounds are under way together.
_MOST_AT_ONCE = 16

_local = threading.local()


class Runner(Protocol):
    """Futures among a task's arguments are replaced by their results."""

    at_once: int

    def scan(self, task: Callable[..., Any], partitions: Sequence[Any], *more: Any) -> list[Any]:
        """`task(index, partition, *more)` for each of the user's partitions."""

    def map(
        self, task: Callable[..., Any], *columns: Sequence[Any], **common: Any
    ) -> list[Any]: ...

    def collect(self, futures: list[Any]) -> list[Any] | None:
        """The results, or None if they are not ready within a moment."""

    def close(self) -> None: ...


def check_wanted(fraction: float) -> None:
    """Ends a task whose fit has been given up."""
    if (closed := getattr(_local, "closed", None)) is not None:
        is_wanted = not closed.is_set()
    else:
        worker = extra("distributed").get_worker()
        task = worker.state.tasks.get(worker.get_current_task())
        is_wanted = task is not None and task.state != "cancelled"
    if not is_wanted:
        raise concurrent.futures.CancelledError


class Cluster:
    """Runs tasks on the current Dask client."""

    def __init__(self) -> None:
        self._distributed = extra("distributed")
        try:
            self._client = self._distributed.get_client()
        except ValueError:
            raise SettingError(
                "a fit on Dask collections needs a cluster: make a dask.distributed.Client() "
                "first, or pass X.compute() if it fits in memory"
            ) from None
        # A fit inside a task must not hold the thread that its own tasks need.
        self._is_task = checks.is_dask_task()
        if self._is_task:
            self._distributed.secede()
        self.at_once = _MOST_AT_ONCE
        self._futures: weakref.WeakSet[Any] = weakref.WeakSet()

    def _keep(self, futures: list[Any]) -> list[Any]:
        self._futures.update(futures)
        return futures

    def scan(self, task: Callable[..., Any], partitions: Sequence[Any], *more: Any) -> list[Any]:
        delayed = extra("dask").delayed
        shared = [delayed(each, traverse=False) for each in more]
        tasks = [delayed(task, pure=False)(*each, *shared) for each in enumerate(partitions)]
        return self._keep(self._client.compute(tasks, optimize_graph=False))

    def map(self, task: Callable[..., Any], *columns: Sequence[Any], **common: Any) -> list[Any]:
        # Not as keywords: Dask keys a large one by its name alone, which all rounds would share.
        repeated = ([value] * len(columns[0]) for value in common.values())
        return self._keep(self._client.map(task, *columns, *repeated, pure=False))

    def collect(self, futures: list[Any]) -> list[Any] | None:
        if not any(future.status == "error" for future in futures):
            try:
                self._distributed.wait(futures, timeout=_PATIENCE)
            except TimeoutError:
                return None
        return list(self._client.gather(futures))

    def close(self) -> None:
        # An exception's frames would otherwise keep the parts for as long as it lives.
        for future in list(self._futures):
            future.release()
        if self._is_task:
            self._distributed.rejoin()


class Threads:
    """Runs tasks in this process, and keeps their packed rows in a temporary file."""

    def __init__(self, n_jobs: int | None) -> None:
        self.at_once = _core.threads(n_jobs)
        self._closed = threading.Event()
        self._pool = concurrent.futures.ThreadPoolExecutor(self.at_once, "ogive")
        self._lock = threading.Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def _run(self, task: Callable[..., Any], *arguments: Any, **common: Any) -> Any:
        def fetched(value: Any) -> Any:
            # Tasks start in order, so whatever this waits for is already under way.
            if isinstance(value, concurrent.futures.Future):
                result = value.result()
                return self._read(result) if isinstance(result, slice) else result
            return list(map(fetched, value)) if isinstance(value, list) else value

        _local.closed = self._closed
        result = task(*map(fetched, arguments), **common)
        if not isinstance(result, np.ndarray) or not result.size:
            return result
        with self._lock:
            start = self._file.seek(0, 2)
            self._file.write(result.data)
            self._file.flush()
        return slice(start, result.size)

    def _read(self, place: slice) -> Any:
        with self._lock:
            return np.memmap(self._file, np.uint64, "r", place.start, place.stop)

    def scan(self, task: Callable[..., Any], partitions: Sequence[Any], *more: Any) -> list[Any]:
        return [self._pool.submit(self._run, task, *each, *more) for each in enumerate(partitions)]

    def map(self, task: Callable[..., Any], *columns: Sequence[Any], **common: Any) -> list[Any]:
        rows = zip(*columns, strict=True)
        return [self._pool.submit(self._run, task, *each, **common) for each in rows]

    def collect(self, futures: list[Any]) -> list[Any] | None:
        waiting = concurrent.futures.wait(futures, _PATIENCE).not_done
        return None if waiting else [future.result() for future in futures]

    def close(self) -> None:
        self._closed.set()
        self._pool.shutdown(cancel_futures=True)
        self._file.close()
