"""Under a cap on the address space, running out of memory is an ordinary error."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, resource, signal
import numpy as np
from ogive import NeuralRegressor, RBFRegressor, errors, kmeans

rng = np.random.default_rng(0)
TALL, WIDE = rng.random((2_000_000, 3), dtype=np.float32), rng.random((200, 5000))
MIDDLING = rng.random((3000, 6))
quick = {"max_iter": 2, "early_stopping": False, "n_jobs": 1}
CALLS = {
    "tall": lambda: NeuralRegressor(2, **quick).fit(TALL, TALL[:, 0]),
    "wide": lambda: NeuralRegressor((), n_jobs=1).fit(WIDE, WIDE[:, 0]),
    "lm": lambda: NeuralRegressor(200, solver="lm", **quick).fit(MIDDLING, MIDDLING[:, 0]),
    "radial": lambda: RBFRegressor(700, width=1, n_jobs=1).fit(MIDDLING, MIDDLING[:, 0]),
    "kmeans": lambda: kmeans(TALL, 3, max_iter=2, n_jobs=1),
}
for name, call in CALLS.items():
    for megabytes in (2, 12, 30, 70):
        if not (child := os.fork()):
            with open("/proc/self/statm") as sizes:
                cap = int(sizes.read().split()[0]) * resource.getpagesize() + (megabytes << 20)
            signal.alarm(120)
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
            try:
                call()
                outcome = "finished"
            except (errors.LimitError, MemoryError):
                outcome = "refused"
            except BaseException as error:
                outcome = type(error).__name__
            print(name, megabytes, outcome, flush=True)
            os._exit(0)
        if status := os.waitpid(child, 0)[1]:
            print(name, megabytes, f"died:{status}", flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork and /proc")
def test_a_call_finishes_or_is_refused():
    environment = os.environ | {"RUST_BACKTRACE": "0", "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, env=environment)
    outcomes = [line.split()[-1] for line in printed.splitlines()]
    assert (len(outcomes), set(outcomes)) == (20, {"finished", "refused"}), printed
