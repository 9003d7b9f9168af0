"""The packed partitions of one fit, as the core's driver asks for them."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ogive import _core
from ogive._dask.runners import Cluster, Runner, Threads, check_wanted
from ogive._dask.source import is_lazy

# A mixed part draws on this many others.
_FAN_IN = 16


def _aligned(part: NDArray[np.uint64]) -> NDArray[np.uint64]:
    # What comes from the network or from disk may start at any byte.
    return np.require(part, requirements="A")


def answer(part: NDArray[np.uint64], query: bytes) -> bytes:
    return _core.answer(_aligned(part), query, check_wanted)


def draw_rows(part: NDArray[np.uint64], index: int, shares: list[float]) -> NDArray[np.uint64]:
    return _core.draw_rows(_aligned(part), shares, index)


def cut_piece(part: NDArray[np.uint64], index: int, count: int) -> NDArray[np.uint64]:
    return _core.cut_piece(_aligned(part), index, count)


def join_parts(parts: list[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    return _core.join_parts(list(map(_aligned, parts)))


class Store:
    """Parts are ordinary results of tasks, which the runner may move, spill or make again."""

    # These take a partition's index, the partition and the core's query.
    sum_table: Callable[..., bytes]
    pack_table: Callable[..., NDArray[np.uint64]]

    def __init__(self, X: Any, partitions: Sequence[Any], n_jobs: int | None) -> None:
        self._runner: Runner = Cluster() if is_lazy(X) else Threads(n_jobs)
        self.at_once = self._runner.at_once
        self.partitions = partitions
        self._parts: list[Any] = []
        self._sample: list[Any] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._runner.close()

    def _arrivals(self, futures: list[Any], at_once: int) -> Iterator[list[Any]]:
        while futures:
            results = self._runner.collect(futures[:at_once])
            del futures[: len(results or ())]
            yield results or []

    def scan(self, task: Callable[..., Any], *more: Any) -> Iterator[Any]:
        """`task(index, partition, *more)` for each partition, in order."""
        for results in self._arrivals(self._runner.scan(task, self.partitions, *more), 16):
            yield from results

    def ask(
        self, target: str | dict[str, int], query: bytes, at_once: int
    ) -> Iterator[list[bytes]]:
        if target == "tables":
            futures = self._runner.scan(self.sum_table, self.partitions, query)
        else:
            parts = self._sample if target == "sample" else self._parts
            parts = [parts[target["part"]]] if isinstance(target, dict) else parts
            futures = self._runner.map(answer, parts, query=query)
        return self._arrivals(futures, at_once)

    def pack(self, query: bytes) -> int:
        self._parts = self._runner.scan(self.pack_table, self.partitions, query)
        return len(self._parts)

    def draw_sample(self, shares: list[float]) -> None:
        drawn = self._runner.map(draw_rows, self._parts, range(len(self._parts)), shares=shares)
        self._sample = self._runner.map(join_parts, [drawn])

    def mix(self, kept: float) -> int:
        """Parts that are spread evenly over the table are dealt out among each other."""
        groups = math.ceil(len(self._parts) / _FAN_IN)
        mixed = []
        for first in range(groups):
            group = self._parts[first::groups]
            count = math.ceil(kept * len(group))
            sources = [part for part in group for _ in range(count)]
            pieces = self._runner.map(cut_piece, sources, [*range(count)] * len(group), count=count)
            mixed += self._runner.map(join_parts, [pieces[index::count] for index in range(count)])
        self._parts = mixed
        return len(mixed)
