"""The progress bar."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ogive._common import checks

# Under verbose="auto", only a fit that lasts this many seconds gets a bar.
_DELAY = 2.0


def _is_interactive() -> bool:
    return "ipykernel" in sys.modules or bool(getattr(sys.stderr, "isatty", bool)())


def _new_bar() -> Any:
    from tqdm.auto import tqdm

    # tqdm's monitor is a thread that would outlive the fit.
    quiet = type("Bar", (tqdm,), {"monitor_interval": 0})
    return quiet(total=1000, desc="Fitting", bar_format="{l_bar}{bar}| {elapsed}<{remaining}")


@contextmanager
def progress(verbose: object) -> Iterator[Callable[[float], None] | None]:
    """Gives the function to call with the fraction done, or None if nothing is to be shown."""
    is_auto = checks.is_word(verbose, "auto")
    if not isinstance(verbose, bool) and not is_auto:
        checks.count("verbose", verbose, least=0)
    if not (_is_interactive() if is_auto else verbose):
        yield None
        return
    bar = None if is_auto else _new_bar()
    start = time.monotonic()

    def show(fraction: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - start > _DELAY:
            bar = _new_bar()
        if bar is not None:
            bar.update(min(round(1000 * fraction), 1000) - bar.n)

    try:
        yield show
        if bar is not None:
            show(1.0)
    finally:
        if bar is not None:
            bar.close()
