import shutil

import numpy as np
import pytest

from rmdc.boards import trace_page as trace
from rmdc.kernels.problem import SUDOKU, all_different, sudoku
from tests.boards.browser import chromium
from tests.boards.fakes import scripted_trace
from tests.data_gen.reading.samples import line, puzzle, solved


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("no chromium on PATH")
    with chromium(program, tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def show(tab, tmp_path):
    path = tmp_path / "trace.html"

    def show(board, solution, problem, frames=12, title=""):
        script = scripted_trace(board, solution, problem.values, frames)
        path.write_text(trace.page(script, np.array(board), problem, title))
        tab.open(path.as_uri())
        return script

    yield show
    assert not tab.seen("Runtime.exceptionThrown")
    assert {seen["request"]["url"] for seen in tab.seen("Network.requestWillBeSent")} == {
        path.as_uri()
    }


def test_keys_step_through_a_commit_and_a_retreat(tab, show):
    *_, guess = show(puzzle(), solved(), SUDOKU).events[0]
    assert tab.texts("h1") == ["Solved in 12 recurrences, 1 commit, 1 retreat, 1 restart"]
    assert "".join(tab.texts(".cell.clue")) == line(puzzle()).replace(".", "")
    assert set(tab.texts(".cell.open")) == {"123456789"}
    tab.press("n")
    assert tab.texts("#position") == ["Recurrence 4 of 12"]
    assert tab.texts(".cell.chosen.commit") == [str(guess)]
    tab.press("ArrowRight")
    tab.press("ArrowRight")
    assert (tab.texts("#conflict"), tab.texts(".cell.commit")) == (["87%"], [])
    tab.press("n")
    assert tab.texts(".cell.retreat .excluded") == [str(guess)]
    assert tab.texts("#log .now")[0].startswith(f"7: retreats from {guess} in row 1, column")
    tab.press("End")
    assert ("".join(tab.texts(".cell")), tab.texts(".clash")) == (line(solved()), [])


def test_the_mouse_seeks_selects_and_plays(tab, show):
    show(puzzle(), solved(), SUDOKU, frames=21)
    tab.click("#timeline", across=0.25)
    assert tab.texts("#position") == ["Recurrence 6 of 21"]
    tab.click("#slider")
    assert tab.texts("#position") == ["Recurrence 11 of 21"]
    tab.click(".cell:nth-child(12)")
    assert tab.texts("#cell-name") == ["Beliefs in row 2, column 3"]
    assert len(tab.texts(".peer")) == 21
    tab.click("#play")
    tab.wait_for("slider.value == 20 && document.getElementById('play').textContent == 'Play'")


@pytest.mark.parametrize(
    ("board", "solution", "problem", "layout"),
    [
        (puzzle(6), solved(6), sudoku(6), "square"),
        (puzzle(25), solved(25), sudoku(25), "square"),
        ([0, 0, 0, 2], [1, 2, 3, 2], all_different(4, 3, [(0, 1, 2), (2, 3)]), "plain"),
    ],
)
def test_other_problems(tab, show, board, solution, problem, layout):
    show(board, solution, problem)
    tab.press("End")
    assert "".join(tab.texts(f"#board.{layout} .cell")) == line(solution)


def test_a_long_trace_is_thinned_but_keeps_its_end(tab, show, monkeypatch, tmp_path):
    monkeypatch.setattr(trace, "MAX_BELIEFS", 729 * 1000)
    show(puzzle(), solved(), SUDOKU, frames=5000)
    assert (tmp_path / "trace.html").stat().st_size < 100_000
    tab.press("End")
    assert tab.texts("#position") == ["Recurrence 5,000 of 5,000"]
    assert "".join(tab.texts(".cell")) == line(solved())
    assert "1,000 frames kept" in tab.texts("h1")[0]


def test_a_title_stays_text(tab, show):
    title = "</script><b id=bold>TRACE_DATA & <!--"
    show(puzzle(), solved(), SUDOKU, title=title)
    assert (tab.texts("#title"), tab.texts("#bold")) == ([title], [])
