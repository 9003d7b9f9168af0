"""The head of a saved or pickled model."""

from typing import Any

from numpy.typing import NDArray

from ogive._heads.base import Head
from ogive._heads.classes import ClassHead
from ogive._heads.numeric import NumericHead
from ogive._io import values
from ogive._views.notes import HeadNotes


def head_of_notes(notes: HeadNotes, labels: NDArray[Any] | None = None) -> Head:
    """`labels` are those that a pickle held beside the notes."""
    classes = values.unpack(notes["classes"]) if labels is None else labels
    if classes is None:
        return NumericHead.of_notes(notes)
    return ClassHead(titles=notes["titles"], classes=classes, order=notes["class_order"])


class ReleasedOutputs:
    """What a baseline that version 0.1.0 pickled has in place of a head."""

    count: int
    names: list[str] | None
    is_flat: bool
    classes: NDArray[Any] | None
    titles: list[str]

    def head(self) -> Head:
        if self.classes is None:
            return NumericHead(titles=self.titles, is_flat=self.is_flat, names=self.names)
        return ClassHead(titles=self.titles, classes=self.classes, order=None)
