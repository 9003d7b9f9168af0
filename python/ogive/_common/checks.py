"""Checks of single settings. Each gives the value in the plain type that the core takes."""

import math
import secrets
import sys
from collections.abc import Collection
from numbers import Integral, Real
from typing import cast

import numpy as np

from ogive._common.constants import LIMITS
from ogive.errors import LimitError, SettingError


def is_word(value: object, *words: str) -> bool:
    """Unlike `in`, safe when the value is an array."""
    return isinstance(value, str) and value in words


def choice(name: str, value: object, options: Collection[str], also: str = "") -> str:
    if not is_word(value, *options):
        raise SettingError(f"{name} must be one of {list(options)}{also}, not {value!r}")
    return str(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise SettingError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def count(name: str, value: object, least: int = 1, most: int = 10**12) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SettingError(f"{name} must be a whole number of at least {least}, not {value!r}")
    if int(value) > most:
        raise LimitError(f"{name}={value} is past the limit of {most}")
    return int(value)


def count_or_auto(name: str, value: object, most: int = 10**12) -> int | None:
    return None if is_word(value, "auto") else count(name, value, most=most)


def number(name: str, value: object, interval: str, low: float, high: float = math.inf) -> float:
    """`interval` is a pair of brackets such as "[)" that says which ends are allowed."""
    # NumPy would compare in the value's own precision, in which the limit may overflow.
    plain = value.item() if isinstance(value, np.floating) else value
    if (
        isinstance(plain, Real)
        and not isinstance(plain, bool)
        and -1e100 < cast(float, plain) < 1e100
    ):
        real = float(plain)
        if (
            low < real < high
            or (real, interval[0]) == (low, "[")
            or (real, interval[1]) == (high, "]")
        ):
            return real
    raise SettingError(
        f"{name} must be a number in {interval[0]}{low}, {high}{interval[1]}, not {value!r}"
    )


def is_dask_task() -> bool:
    """Dask gives a task one of its worker's threads."""
    worker = sys.modules.get("distributed.worker")
    return worker is not None and hasattr(getattr(worker, "thread_state", None), "execution_state")


def threads(n_jobs: object) -> int | None:
    if n_jobs is None:
        return 1 if is_dask_task() else None
    if n_jobs == 0:
        raise SettingError("n_jobs=0 has no meaning; use None for every usable core")
    return count("n_jobs", n_jobs, least=-LIMITS["threads"], most=LIMITS["threads"])


def seed(random_state: object) -> int:
    """NumPy's global generator is neither read nor advanced."""
    if random_state is None:
        return secrets.randbits(64)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8), "little")
    return count("random_state", random_state, least=0, most=2**64 - 1)


def precision(dtype: object) -> str:
    if isinstance(dtype, np.dtype):
        dtype = dtype.name
    elif isinstance(dtype, type):
        dtype = dtype.__name__
    return choice("dtype", dtype, ("float64", "float32"))
