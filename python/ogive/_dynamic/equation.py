"""The user's equation, as a function of the matrix that the core passes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ogive._common.messages import counted, listed
from ogive.errors import SettingError

type Function = Callable[[dict[str, NDArray[np.float64]]], Any]


@dataclass(frozen=True)
class Names:
    """Of all that the equation and its network take and give."""

    # In the core's order. A column of text is None: only the network reads it.
    arguments: list[str | None]
    results: list[str]
    unknowns: list[str]
    constants: list[str]
    # What the network reads.
    inputs: list[str]


class _Arguments(dict[str, NDArray[np.float64]]):
    def __missing__(self, name: str) -> NoReturn:
        error = KeyError(name)
        error.add_note(
            f"The equation gets {list(self)}. Only the network reads categorical columns."
        )
        raise error


@dataclass(frozen=True)
class Equation:
    """The user's functions with their names. The core reads `values` and `slopes`."""

    names: Names
    function: Function
    derivative: Function | None

    def _call(self, function: Function, matrix: NDArray[np.float64]) -> Any:
        # A trial step may leave the equation's domain; the solver then rejects it.
        with np.errstate(all="ignore"):
            pairs = zip(self.names.arguments, matrix, strict=True)
            return function(_Arguments((name, row) for name, row in pairs if name is not None))

    def fingerprint(self) -> list[float] | None:
        """Its values on made-up arguments, to know it again by; None if it refuses them."""
        count = len(self.names.arguments)
        try:
            return list(self.values(0.3 + (0.618 * np.arange(3 * count).reshape(count, 3)) % 1))
        except Exception:
            return None

    def _by_result(self, found: Any, what: str) -> list[Any]:
        names = self.names.results
        if isinstance(found, Mapping):
            if found.keys() != set(names):
                raise SettingError(f"{what} returns {listed(list(found))}, not {listed(names)}")
            return [found[name] for name in names]
        is_several = isinstance(found, list | tuple) or np.ndim(found) == 2
        found = list(found) if is_several else [found]
        if len(found) != len(names) or found[0] is None:
            raise SettingError(
                f"{what} must return {counted(len(names), 'array')}, for {listed(names)}: as a "
                "dict "
                "by name, or as a tuple in that order"
            )
        return list(found)

    def values(self, matrix: NDArray[np.float64]) -> NDArray[np.float64]:
        results = np.empty((len(self.names.results), matrix.shape[1]))
        for index, value in enumerate(
            self._by_result(self._call(self.function, matrix), "the equation")
        ):
            _fill(results[index], value, "the equation")
        return results.ravel()

    @property
    def slopes(self) -> Callable[[NDArray[np.float64]], NDArray[np.float64]] | None:
        derivative = self.derivative
        names = self.names
        if derivative is None:
            return None
        positions = {name: position for position, name in enumerate(names.arguments)}

        def slopes(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
            found = self._call(derivative, matrix)
            results = np.zeros((len(names.results), *matrix.shape))
            if len(results) == 1 and not (
                isinstance(found, Mapping) and isinstance(found.get(names.results[0]), Mapping)
            ):
                found = [found]
            for result, by_name in zip(
                results, self._by_result(found, "the derivative"), strict=True
            ):
                if not isinstance(by_name, Mapping) or not by_name.keys() <= positions.keys():
                    raise SettingError(
                        "the derivative must give each result's slopes as a dict, by the names "
                        f"{listed([name for name in positions if name])}"
                    )
                for name, value in by_name.items():
                    _fill(result[positions[name]], value, "the derivative")
            return results.ravel()

        return slopes


def _fill(row: NDArray[np.float64], value: Any, what: str) -> None:
    try:
        row[:] = value
    except (TypeError, ValueError) as error:
        raise SettingError(
            f"{what} must return numbers, each as long as the arrays that it is given. It is "
            f"called on many cases at once, so all its data must come from its argument: {error}"
        ) from error
