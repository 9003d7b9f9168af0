"""Carries the warnings of lazy tasks back to the process that made the lazy call, its origin.

A task on a cluster sends an event to the origin's client. Any other task warns where it runs.
"""

import os
import sys
import threading
import uuid
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from ogive import errors
from ogive._common import checks, messages
from ogive._common.extras import extra

_IMPORT_ID = uuid.uuid4().hex
_lock = threading.RLock()
# The subjects that this process has already warned of or passed on.
_told: set[str] = set()
_subscribed_clients: weakref.WeakSet[Any] = weakref.WeakSet()


def _this_process() -> str:
    # A fork shares the first part, and a process on another machine may share the second.
    return f"ogive-{_IMPORT_ID}-{os.getpid()}"


@dataclass(frozen=True)
class _Notice:
    # The same for all partitions that have the same complaint in one lazy call.
    subject: str
    message: str
    # A name in `ogive.errors`.
    category: str


@dataclass(frozen=True)
class Relay:
    """Travels with the tasks of one lazy call, and lets one warning through for each subject."""

    origin: str = field(default_factory=_this_process)
    call: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __reduce__(self) -> tuple[Any, ...]:
        # The client may be newer than the call, but it exists by the time that tasks are sent.
        if self.origin == _this_process():
            _subscribe_clients()
        return Relay, (self.origin, self.call)

    @contextmanager
    def forwarding(self) -> Iterator[None]:
        with messages.held_warnings() as held:
            yield
        for warning in held:
            notice = _Notice(
                subject=f"{self.call} {warning.subject}",
                message=f"in one partition, and perhaps in others: {warning.message}",
                category=warning.category.__name__,
            )
            _deliver(notice, self.origin)


def _deliver(notice: _Notice, origin: str) -> None:
    with _lock:
        if notice.subject in _told:
            return
        if origin != _this_process() and checks.is_dask_task():
            extra("distributed").get_worker().log_event(origin, asdict(notice))
        else:
            messages.warn(notice.message, getattr(errors, notice.category))
        # Last, so that a warning which a filter makes an error is raised every time.
        _told.add(notice.subject)


def _subscribe_clients() -> None:
    if (distributed := sys.modules.get("distributed")) is None:
        return
    with _lock:
        for client in list(distributed.Client._instances):
            if client.status == "running" and client not in _subscribed_clients:
                client.subscribe_topic(_this_process(), _receive)
                _subscribed_clients.add(client)


def _receive(event: tuple[float, dict[str, str]]) -> None:
    _time, fields = event
    _deliver(_Notice(fields["subject"], fields["message"], fields["category"]), _this_process())
