import dataclasses
import io
from xml.etree import ElementTree

import matplotlib.image

from rmdc.data_gen.programs.graph import DATA, EXECUTION, Edge, Graph
from rmdc.studies.programs import picture
from tests.data_gen.programs.samples import graph


def test_text_shows_every_edge():
    assert picture.as_text(graph("def f(n): return -n")).splitlines() == [
        "  0 Boundary function f  (then 1)",
        "  1 Message parameters  (then 3)",
        "  2   State name n  (input 0 of 1)",
        "  3 Message return",
        "  4   Message unary -  (input 0 of 3)",
        "  5     State name n  (input 0 of 4)",
    ]


def test_literals_stay_text():
    drawn = graph("def f(): return '<a>$\\\\x$\\x1b字'")
    svg = ElementTree.fromstring(picture.as_image(drawn, "svg"))
    assert "string <a>$\\x$ 字" in [node.text for node in svg.iterfind(".//{*}text")]
    assert "\x1b" not in picture.as_text(drawn)
    bare = ElementTree.fromstring(picture.as_image(dataclasses.replace(drawn, edges=()), "svg"))
    assert len(svg.findall(".//{*}path")) - len(bare.findall(".//{*}path")) == 2 * 3  # With heads.


def test_an_unlawful_graph_can_be_drawn():
    edges = [(0, 0, EXECUTION), (1, 2, DATA), (2, 1, DATA), (2, 2, DATA), (2, 0, EXECUTION)]
    tangle = Graph((5, 5, 5, 4), tuple(Edge(*edge, 0) for edge in edges))
    drawn, bare = (
        (255 * matplotlib.image.imread(io.BytesIO(picture.as_image(each, "png")))).round()
        for each in (tangle, dataclasses.replace(tangle, edges=()))
    )

    def area(image, colour):
        return (image[..., :3] == [*bytes.fromhex(colour)]).all(-1).sum()

    # Three boxes of one motif and one of another, and arrows only where there are edges.
    assert round(area(drawn, "b5dcf3") / area(drawn, "a8dfcd")) == 3
    assert area(drawn, "333333") > area(bare, "333333") + 30
