"""What the fitted values of table models and of dynamic models share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Self

from ogive import _core
from ogive._views.notes import DynamicNotes, EstimatorNotes, TableNotes


class Savable(ABC):
    """One immutable value: a model of the core, and notes that go beside it as JSON."""

    model: _core.Model | _core.DynamicModel

    @abstractmethod
    def columns(self) -> list[str]:
        """The names of the inputs."""

    @abstractmethod
    def to_notes(self) -> TableNotes | DynamicNotes: ...

    def to_bytes(self, notes: Mapping[str, object]) -> bytes:
        return _core.to_bytes(self.model, json.dumps(notes))

    def to_file(self, estimator: EstimatorNotes) -> bytes:
        return self.to_bytes({**self.to_notes(), **estimator})

    def __deepcopy__(self, memo: object) -> Self:
        return self
