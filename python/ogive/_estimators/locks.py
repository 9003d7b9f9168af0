"""A lock for each estimator's fits, so that one thread's batch is not lost to another's."""

import os
import threading
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

# Kept beside the estimators, which must stay plain enough to pickle and clone.
_locks: WeakKeyDictionary[object, AbstractContextManager[Any]] = WeakKeyDictionary()

# A child has none of the threads that held them.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


def fit_lock(estimator: object) -> AbstractContextManager[Any]:
    return _locks.setdefault(estimator, threading.RLock())
