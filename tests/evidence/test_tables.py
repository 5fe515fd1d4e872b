import csv
import io
import json
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from rmdc.evidence import tables
from rmdc.evidence.tables import Figure, Table
from tests.evidence.synthetic import HOSTILE

TEXTS = [HOSTILE, "[a]--b", "_a_ **b** ~~c~~ ![](d)", "@SUM(1)", "-1+2", "a;=1", "\\input{x}"]
TABLE = Table(
    HOSTILE,
    [HOSTILE, "mean"],
    [[text, Figure(-0.123456789, -0.2, 0.1)] for text in TEXTS],
    notes=["one\n\\two"],
)


def test_text_is_aligned_and_holds_no_control_character():
    rows = [["a\x1b[2J\n", 1200, Figure(0.99999, 0.9, 1, True)], ["bb", None, 0.5]]
    assert tables.as_text(Table("T", ["name", "n", "x"], rows)).splitlines() == [
        "T",
        "name        n                          x",
        "a [2J   1,200  >99.99% [90.00%, 100.00%]",
        "bb                                   0.5",
    ]


def test_markdown_renders_every_text_as_it_is():
    tokens = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(tables.as_markdown(TABLE))
    )
    inlines = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inlines for child in children} == {"text"}
    texts = ["".join(child.content for child in children) for children in inlines]
    assert texts == [HOSTILE, *(text for row in TABLE.texts() for text in row), "one \\two"]


def test_csv_has_no_formula_and_keeps_numbers_whole():
    header, *rows = csv.reader(io.StringIO(tables.as_csv(TABLE)), quoting=csv.QUOTE_NONNUMERIC)
    assert header == [f"'{HOSTILE}", "mean", "mean low", "mean high"]
    assert [row[0].removeprefix("'") for row in rows] == TEXTS
    assert not any(row[0][0] in "=+-@" for row in rows)
    assert rows[0][1:] == [-0.123456789, -0.2, 0.1]


def test_json_is_strict():
    written = tables.as_json(Table("T", ["x"], [[Figure(float("nan"), 0, 1)]]))
    assert json.loads(written)["rows"] == [{"x": None, "x low": 0, "x high": 1}]


def test_latex_has_no_command_but_its_own():
    lines = tables.as_latex(TABLE).splitlines()
    body = "\n".join(line for line in lines if not line.startswith("%"))
    commands = set(re.findall(r"\\([a-z]+)", body))
    assert {name for name in commands if not name.startswith("text")} == {
        *("begin", "end", "toprule", "midrule", "bottomrule", "char")
    }
    assert not re.search(r"(?<!\\)[$%#_^~]", body)


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="no pdflatex or pdftotext"
)
def test_latex_typesets_the_text(tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}\tiny"
    (tmp_path / "t.tex").write_text(f"{preamble}\n{tables.as_latex(TABLE)}\\end{{document}}")
    subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "t"], cwd=tmp_path, check=True
    )
    printed = subprocess.check_output(["pdftotext", "t.pdf", "-"], cwd=tmp_path, text=True)
    for text in ("<script>alert(1)", "(touch x) & 100%", "[a]--b", "\\input{x}"):
        assert text in printed
