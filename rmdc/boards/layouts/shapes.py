"""A problem's layout: where its cells go, and the shapes that stand for its rules.

A failure's SVG and the trace page both draw this, with the one style sheet here. Places count in
cells, and shapes in the SVG's own units, of which a cell is `UNIT` wide.
"""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rmdc.boards.violations import OnCandidates, cells_of
from rmdc.data_gen.reading.symbols import SYMBOLS
from rmdc.kernels.rules import AllDifferent, AtLeastOne, Less, Rule, Sum, Table, WeightedSum

UNIT = 40
NO_RULE = -1
MOST_LISTED = 9  # A rule with more members is cut short in words.
STATES = ("open", "satisfied", "broken")  # A shape's class, for each state of its rule.
STYLE = """
.shapes path { fill: none; stroke-linecap: round; stroke-linejoin: round; }
.shapes text { fill: var(--ink); font: 600 10px sans-serif; }
.shapes .wall { stroke: var(--ink); stroke-width: 2; }
.shapes .cage { stroke: var(--quiet); stroke-width: .8; stroke-dasharray: 2 2.5; }
.shapes .tint { fill: var(--conflict); opacity: .16; }
.shapes .shade { fill: var(--quiet); opacity: .16; }
.shapes .block { fill: #39424f; stroke: #9aa3b0; stroke-width: .7; }
.shapes .sign { stroke: var(--ink); stroke-width: 1.8; }
.shapes .edge { stroke: var(--quiet); stroke-width: 1.3; opacity: .55; }
.shapes .faint { stroke: var(--quiet); stroke-width: 1; opacity: .2; }
.shapes .tile { fill: var(--line); }
.shapes .tile.satisfied { fill: var(--commit); opacity: .45; }
.shapes .label { font-size: 9px; stroke: var(--paper); stroke-width: 3; paint-order: stroke; }
.shapes .total { fill: #fff; font-size: 13px; text-anchor: middle; }
.shapes .tag { fill: var(--quiet); font: 9px sans-serif; text-anchor: end; }
.shapes .heading { fill: var(--quiet); font-size: 13px; }
.shapes path.broken { stroke: var(--retreat); stroke-width: 2; opacity: 1; }
.shapes .edge.broken, .shapes .faint.broken { stroke-width: 5; }
.shapes .attack.broken { stroke-width: 5; opacity: .5; }
.shapes .tile.broken, .shapes text.broken { fill: var(--retreat); }
.shapes .total.broken { fill: #ff8f85; }
"""

Square = tuple[int, int]  # A column and a row.


class Shape(NamedTuple):
    """An SVG path, or text if it has a place. It takes the state of its rule, if it has one."""

    style: str
    content: str
    rule: int = NO_RULE
    at: tuple[float, float] | None = None


@dataclasses.dataclass(frozen=True)
class Layout:
    """All that is needed to draw any board of one problem.

    Attributes:
      kind: "grid", "queens" (where a cell is a whole row), "graph", "formula" or "plain".
      size: The picture's width and height, in cells.
      places: Each cell's top left corner.
      names: Each cell in words, such as "row 1, column 3".
      tags: Each cell in short, such as "r1c3".
      rules: The problem's rules, where a group may be split into the parts that are drawn.
      shapes: What is drawn besides the cells.
      wording: Words for some rules, where the layout knows better than to list their members.
      symbols: What each value is written as, from the first.
      colours: Each value's colour, if the values are colours.
      noun: What a rule is called.
    """

    kind: str
    size: tuple[float, float]
    places: Sequence[tuple[float, float]]
    names: Sequence[str]
    tags: Sequence[str]
    rules: Sequence[Rule]
    shapes: Sequence[Shape]
    wording: Mapping[int, str] = dataclasses.field(default_factory=dict)
    symbols: str = SYMBOLS[1:]
    colours: Sequence[str] = ()
    noun: str = "rule"

    def in_words(self, index: int) -> str:
        """Returns one rule as a short line, such as "r1c1 + r1c2 must be 7"."""
        if index in self.wording:
            return self.wording[index]
        rule = self.rules[index]
        tags = [self.tags[cell] for cell in cells_of(rule)]
        if isinstance(rule, AllDifferent):
            return f"{listed(tags)} must differ"
        if isinstance(rule, Sum):
            differ = ", with no repeat" if rule.distinct and len(tags) > 1 else ""
            return f"{listed(tags, ' + ')} must be {rule.equals}{differ}"
        if isinstance(rule, Less):
            return " must be less than ".join(tags)
        if isinstance(rule, Table):
            return f"{listed(tags)} must be one of a table's {len(rule.allowed):,} rows"
        if not isinstance(rule, OnCandidates | WeightedSum):
            return f"{type(rule).__name__}, rule {index + 1}"
        pairs = [(self.tags[cell], value) for cell, value in rule.candidates]
        if self.kind == "formula":
            members = [tag if value == 2 else f"not {tag}" for tag, value in pairs]
            if isinstance(rule, AtLeastOne):
                return f"clause {index + 1}: {listed(members, ' or ')}"
        else:
            members = [f"{tag} = {self.symbols[value - 1]}" for tag, value in pairs]
        if isinstance(rule, WeightedSum):
            terms = [f"{w} [{member}]" for w, member in zip(rule.weights, members, strict=True)]
            bounds = {"at least": rule.at_least, "at most": rule.at_most}
            within = " and ".join(f"{name} {n}" for name, n in bounds.items() if n is not None)
            return f"{listed(terms, ' + ')} must be {within}"
        return f"{rule.key.replace('_', ' ')} of {listed(members)}"


def listed(members: Sequence[str], joint: str = ", ") -> str:
    """Joins the first few members, and counts the rest."""
    rest = [f"{len(members) - MOST_LISTED:,} more"] if len(members) > MOST_LISTED else []
    return joint.join([*members[:MOST_LISTED], *rest]) or "nothing"


def named_squares(squares: Sequence[Square]) -> tuple[list[str], list[str]]:
    """Returns the names and the tags of cells on a grid."""
    names = [f"row {y + 1}, column {x + 1}" for x, y in squares]
    return names, [f"r{y + 1}c{x + 1}" for x, y in squares]


def point(x: float, y: float) -> tuple[float, float]:
    """Turns a place into the SVG's units."""
    return round(x * UNIT, 1), round(y * UNIT, 1)


def line(*places: tuple[float, float]) -> str:
    """Returns the path through these places."""
    return "M" + "L".join("{:g} {:g}".format(*point(x, y)) for x, y in places)


def box(x: float, y: float, width: float = 1, height: float = 1) -> str:
    """Returns the path of a rectangle."""
    across, down = point(width, height)
    return f"{line((x, y))}h{across:g}v{down:g}h{-across:g}z"


def outline(squares: Iterable[Square], inset: float = 0) -> str:
    """Returns the path around some squares, drawn `inset` inside their edges."""
    inside, sides = set(squares), []
    for x, y in sorted(inside):
        for dx, dy in (0, -1), (1, 0), (0, 1), (-1, 0):
            if (x + dx, y + dy) in inside:
                continue
            ends = []
            for ex, ey in (-dy, dx), (dy, -dx):
                # A side stops short at an outer corner, and runs on into an inner one.
                goes_on, turns = (x + ex, y + ey) in inside, (x + ex + dx, y + ey + dy) in inside
                along, out = 0.5 + inset * (turns if goes_on else -1), 0.5 - inset
                ends.append((x + 0.5 + dx * out + ex * along, y + 0.5 + dy * out + ey * along))
            sides.append(line(*sorted(ends)))
    return "".join(sides)
