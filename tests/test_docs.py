"""Holds the manual to results/ and to the code, and follows its links."""

import collections
import json
import re
from urllib.parse import unquote

import pytest

from docs.generated import blocks

ROOT = blocks.ROOT
LINKING = [
    *blocks.pages(),
    ROOT / "CONTRIBUTING.md",
    *sorted((ROOT / "examples").glob("*.md")),
    *sorted((ROOT / "examples").glob("*.ipynb")),
]


def relative(page):
    return page.relative_to(ROOT).as_posix()


def prose(page):
    """Returns a page's Markdown without its fenced code."""
    text = page.read_text("utf-8")
    if page.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        text = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", text)


def anchors(page):
    """Returns the anchors that GitHub gives to a page's headings."""
    seen, found = collections.Counter(), set()
    for heading in re.findall(r"(?m)^#+ (.*)$", prose(page)):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        slug = re.sub(r"[^\w\- ]", "", words).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        has_headings = anchor and target.suffix == ".md"
        if not target.exists() or (has_headings and anchor not in anchors(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", blocks.pages(), ids=relative)
def test_generated_blocks_are_up_to_date(page):
    text = page.read_text("utf-8")
    assert text == blocks.filled(text), "run `python docs/generate.py`"


def test_every_block_is_shown():
    shown = {name for page in blocks.pages() for name in blocks.names(page.read_text("utf-8"))}
    assert shown == set(blocks.defined())


def test_an_edited_block_is_restored_and_the_prose_is_kept():
    edited = "Before.\n<!-- generated: ablations.search -->\n| 101% |\n<!-- end -->\nAfter.\n"
    restored = blocks.filled(edited)
    assert "101%" not in restored and "| greedy MRV | 5.9% | 5.9% [4.6, 7.5] |" in restored
    assert restored.startswith("Before.\n") and restored.endswith("\nAfter.\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<!-- generated: no.such -->\n<!-- end -->\n", "defines the block no.such"),
        ("<!-- generated: ablations.search -->\nProse.\n" * 2 + "<!-- end -->\n", "has no line"),
    ],
)
def test_an_unknown_or_unclosed_block_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        blocks.filled(text)


@pytest.mark.parametrize("page", LINKING, ids=relative)
def test_links_resolve(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    (tmp_path / "other.md").write_text("# The `rmdc solve` command, again\n```sh\n# Code\n```\n")
    page = tmp_path / "page.md"
    page.write_text(
        "# Top\n[a](other.md#the-rmdc-solve-command-again) [b](#top) [c](https://example.org)\n"
        "[d](other.md#code) ![e](gone.png) [f](#bottom) `x[0](y)`\n"
    )
    assert broken_links(page) == ["other.md#code", "gone.png", "#bottom"]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/guide/solving.md", "docs/guide/model.md"])
def test_the_python_of_these_pages_runs(page):
    programs = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text("utf-8"))
    names = {}
    exec("".join(programs), names)
    if "answer" in names:
        assert names["answer"].status == "unique"
    else:
        assert names["logits"].shape == (1, 8, 81, 9) and names["gradients"]["own"].any()
