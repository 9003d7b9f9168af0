"""The network as nodes and links."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ogive._common.extras import extra
from ogive._estimators.fitted import Fitted, TableModel
from ogive._estimators.network import Network
from ogive._views.model import LeadingMember
from ogive.plots import _common
from ogive.plots._common import BLUE, GREY, ORANGE, text

_MOST_COLUMNS = 40
_MOST_NODES = 16


def network(model: TableModel, *, ax: Any = None) -> Any:
    """Inputs, hidden nodes with a glyph for each activation, and outputs.

    Links are blue where positive and orange where negative, and darker where strong. A committee
    is shown by its heaviest network, and a boosted model by its first stage.
    """
    return draw_network(_common.table_state(model), ax)


def _layers(
    fitted: Fitted, member: LeadingMember
) -> tuple[list[list[str]], list[tuple[int, int, NDArray[Any]]]]:
    """Each layer's labels or activations, and (from, to, sources × nodes) for the links."""
    architecture = member["networks"][0]["architecture"]
    weights = np.array(member["networks"][0]["weights"])
    columns, owners = np.unique(member["input_columns"], return_inverse=True)
    layers = [[fitted.schema.names[column] for column in columns]]
    layers += [
        [name for name, nodes in layer for _ in range(nodes)] for layer in architecture["hidden"]
    ]
    links = []
    for each in architecture["links"]:
        matrix = weights[each["start"] :][: each["sources"] * each["nodes"]].reshape(
            -1, each["nodes"]
        )
        links.append((each["from"], each["to"], matrix[: len(matrix) - each["has_bias"]]))
    if basis := member["basis"]:
        layers.append(["gaussian"] * basis["count"])
        functions, tail = np.split(links[0][2], [basis["count"]])
        links = [(0, 1, np.full((len(owners), basis["count"]), np.nan)), (1, 2, functions)] + [
            (0, 2, tail)
        ] * basis["tail"]

    def by_column(matrix: NDArray[Any]) -> NDArray[Any]:
        """A column with several inputs is drawn by the strongest."""
        parts = (matrix[owners == column] for column in range(len(columns)))
        return np.array(
            [np.take_along_axis(part, np.abs(part).argmax(axis=0)[None], 0)[0] for part in parts]
        ).reshape(len(columns), matrix.shape[1])

    return [*layers, fitted.head.output_titles()], [
        (a, b, by_column(m) if a == 0 else m) for a, b, m in links
    ]


def _glyph(name: str) -> Any:
    x = np.linspace(-1, 1, 21)
    curve = Network(1, {name: 1})
    curve.weights = np.array([3.0, 0, 1, 0])
    values = curve.predict(x[:, None])
    points = np.column_stack([x, values / np.abs(values).max()])
    return extra("matplotlib.path").Path(np.vstack([points, points[::-1]]))


def draw_network(fitted: Fitted, ax: Any) -> Any:
    layers, links = _layers(fitted, fitted.model.leading_member())
    counts = [
        min(len(layer), _MOST_NODES if depth else _MOST_COLUMNS)
        for depth, layer in enumerate(layers)
    ]
    ax = _common.axes(ax, (7, max(3, 0.24 * counts[0], 0.36 * max(counts[1:])) + 0.6))
    heights = [
        np.array([(top + bottom) / 2 for top, bottom in pairwise(np.linspace(1, 0, count + 1))])
        for count in counts
    ]
    for start, end, matrix in links:
        strongest = np.abs(np.nan_to_num(matrix)).max(initial=1e-300)
        for (source, node), weight in np.ndenumerate(matrix[: counts[start], : counts[end]]):
            if np.isnan(weight):
                colour = GREY
                opacity = 0.15
            else:
                colour = BLUE if weight > 0 else ORANGE
                opacity = 0.08 + 0.8 * abs(weight) / strongest
            if weight != 0:
                ax.plot(
                    [start, end],
                    [heights[start][source], heights[end][node]],
                    color=colour,
                    alpha=opacity,
                    linewidth=1,
                    linestyle="--" if end - start > 1 else "-",
                    zorder=1,
                )
    last = len(layers) - 1
    for depth, layer in enumerate(layers):
        for label, height in zip(layer, heights[depth], strict=False):
            if depth in (0, last):
                box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": GREY}
                ax.text(
                    depth,
                    height,
                    text(label, 28),
                    ha="left" if depth else "right",
                    va="center",
                    fontsize="small",
                    bbox=box,
                )
            else:
                ax.plot(depth, height, "o", markersize=22, color="white", markeredgecolor=GREY)
                ax.plot(
                    depth,
                    height,
                    marker=_glyph(label),
                    markersize=12,
                    color="black",
                    fillstyle="none",
                )
        kinds = (
            ["inputs" if depth == 0 else "outputs"]
            if depth in (0, last)
            else list(dict.fromkeys(layer))
        )
        shown = f"{counts[depth]} of {len(layer)} " if counts[depth] < len(layer) else ""
        ax.text(
            depth,
            -0.02,
            shown + " and ".join(kinds),
            ha="center",
            va="top",
            fontsize="small",
            color=GREY,
        )
    ax.set(xlim=(-0.1, last + 0.1), ylim=(-0.06, 1.01))
    ax.set_axis_off()
    members = sum(member["weight"] > 0 for member in fitted.summary["members"])
    if members > 1:
        ax.set_title(
            f"The heaviest network of the committee's {members} members", fontsize="medium"
        )
    return ax
