"""One table, written as text, Markdown, LaTeX, CSV or JSON. Users' text stays text in each."""

import csv
import io
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from rmdc.evidence import documents

FORMAT_VERSION = 1


class Figure(NamedTuple):
    """A measurement with its interval. CSV and JSON give the three numbers a column each."""

    value: float
    low: float
    high: float
    is_share: bool = False

    @classmethod
    def of(cls, estimate: Mapping[str, float], is_share: bool = False) -> "Figure":
        return cls(estimate["value"], estimate["low"], estimate["high"], is_share)

    def __str__(self) -> str:
        value, low, high = (number(x, self.is_share) for x in self[:3])
        return value if self.low == self.high else f"{value} [{low}, {high}]"


Cell = str | int | float | Figure | None


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()

    @property
    def is_numeric(self) -> list[bool]:
        columns = range(len(self.header))
        return [not any(isinstance(row[i], str) for row in self.rows) for i in columns]

    def texts(self) -> list[list[str]]:
        """The header and the rows."""
        return [[_text(cell) for cell in row] for row in (self.header, *self.rows)]


def is_share(metric: str) -> bool:
    return bool(re.search(r"accuracy|exact_match|validity|(^|[._])share($|_)", metric))


def number(value: float, is_share: bool = False) -> str:
    if not is_share:
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:,.4g}"
    text = f"{value:.2%}"
    return ">99.99%" if text == "100.00%" and value < 1 else text  # 100% is kept for every one.


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _text(cell: Cell) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    if isinstance(cell, float):
        return number(cell)
    return "" if cell is None else printable(str(cell))


def aligned(rows: Sequence[Sequence[str]], is_numeric: Sequence[bool]) -> list[str]:
    """Returns a line for each row, with numeric columns flush right and the others flush left."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if each else str.ljust for each in is_numeric]
    padded = (zip(pads, row, widths, strict=True) for row in rows)
    return ["  ".join(pad(text, width) for pad, text, width in row).rstrip() for row in padded]


def as_text(table: Table) -> str:
    lines = aligned(table.texts(), table.is_numeric)
    return "\n".join([printable(table.title), *lines, *map(printable, table.notes)]) + "\n"


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        # An underscore between two letters or digits has no meaning, and most names have one.
        return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    header, *rows = ([escaped(text) for text in row] for row in table.texts())
    rule = ["--:" if is_numeric else ":--" for is_numeric in table.is_numeric]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    notes = [f"\n{escaped(note)}" for note in table.notes]
    return "\n".join([f"### {escaped(table.title)}\n", *lines, *notes]) + "\n"


_LATEX = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {symbol: f"{{{symbol}}}" for symbol in "[]*-`"}  # Options of a row's end, and ligatures.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
)


def as_latex(table: Table) -> str:
    """A `tabular` that needs the booktabs package."""
    header, *rows = (
        " & ".join(text.translate(_LATEX) for text in row) + r" \\" for row in table.texts()
    )
    columns = "".join("r" if is_numeric else "l" for is_numeric in table.is_numeric)
    lines = [f"% {printable(text)}" for text in (table.title, *table.notes)]
    lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"]) + "\n"


def _plain(table: Table) -> tuple[list[str], list[list[Cell]]]:
    """Unrounded, with an interval in two columns of its own."""
    header: list[str] = []
    rows: list[list[Cell]] = [[] for _ in table.rows]
    for i, name in enumerate(table.header):
        has_figures = any(isinstance(row[i], Figure) for row in table.rows)
        names = [name, f"{name} low", f"{name} high"] if has_figures else [name]
        header += names
        for row, cell in zip(rows, (row[i] for row in table.rows), strict=True):
            row += cell[:3] if isinstance(cell, Figure) else [cell, None, None][: len(names)]
    return header, rows


def as_csv(table: Table) -> str:
    def inert(cell: Cell) -> Cell:
        is_formula = isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell)
        return f"'{cell}" if is_formula else cell

    header, rows = _plain(table)
    stream = io.StringIO()
    # Quoted, text stays in one cell even where a spreadsheet splits at semicolons.
    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(inert, header))
    writer.writerows(map(inert, row) for row in rows)
    return stream.getvalue()


def as_json(table: Table) -> str:
    def finite(cell: Cell) -> Cell:
        return None if isinstance(cell, float) and not math.isfinite(cell) else cell

    header, rows = _plain(table)
    records = [dict(zip(header, map(finite, row), strict=True)) for row in rows]
    about = {"format_version": FORMAT_VERSION, "title": table.title, "notes": table.notes}
    return documents.to_json(about | {"rows": records}).decode()


class Format(NamedTuple):
    suffix: str
    write: Callable[[Table], str]


FORMATS = {
    "text": Format(".txt", as_text),
    "markdown": Format(".md", as_markdown),
    "latex": Format(".tex", as_latex),
    "csv": Format(".csv", as_csv),
    "json": Format(".json", as_json),
}
FOR_PAPERS = ("markdown", "latex", "csv")
