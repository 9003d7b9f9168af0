"""Text and tables that print in a terminal and display in a notebook."""

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Grid:
    """A table whose first row is its header."""

    rows: list[list[str]]
    is_numeric: bool = True

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        align = [str.ljust] + [str.rjust if self.is_numeric else str.ljust] * (len(widths) - 1)
        lines = (
            "  ".join(
                pad(cell, width) for pad, cell, width in zip(align, row, widths, strict=True)
            ).rstrip()
            for row in self.rows
        )
        return "\n".join(lines)

    def html(self) -> str:
        def line(row: list[str], tag: str) -> str:
            sides = ["left"] + ["right" if self.is_numeric else "left"] * (len(row) - 1)
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for side, cell in zip(sides, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line(row, "td") for row in self.rows[1:])
        return f"<table>{line(self.rows[0], 'th')}{body}</table>"


@dataclass(frozen=True, repr=False)
class Summary:
    """Print it, or leave it as the last value in a notebook's cell."""

    parts: list[str | Grid]

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else part.text() for part in self.parts)

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<p>{escape(part)}</p>" if isinstance(part, str) else part.html()
            for part in self.parts
        )


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
