import shutil

import numpy as np
import pytest

from rmdc.boards import trace_page as trace
from rmdc.data_gen import stated
from rmdc.kernels.problem import SUDOKU, all_different, sudoku
from rmdc.kernels.rules import AllDifferent, AtLeastOne, Sum, problem_of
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
        (puzzle(6), solved(6), sudoku(6), "grid"),
        (puzzle(25), solved(25), sudoku(25), "grid"),
        ([0, 0, 0, 2], [1, 2, 3, 2], all_different(4, 3, [(0, 1, 2), (2, 3)]), "graph"),
        ([0, 0, 2], [1, 4, 2], problem_of(3, 4, [Sum([0, 1], 5)]), "plain"),
    ],
)
def test_other_problems(tab, show, board, solution, problem, layout):
    show(board, solution, problem)
    tab.press("End")
    assert "".join(tab.texts(f"#board.{layout} .cell")) == line(solution)


def test_a_formula_counts_its_clauses_over_time(tab, show):
    clauses = [[(0, 2), (1, 2)], [(0, 1), (2, 2)], [(1, 1), (2, 1)]]
    show([0, 1, 0], [2, 1, 2], problem_of(3, 2, [AtLeastOne(clause) for clause in clauses]))
    assert tab.texts("#standings") == ["1 / 2 / 0"]
    tab.press("n")  # It guesses that x1 is false.
    assert tab.texts("#standings") == ["2 / 0 / 1"]
    assert tab.texts(".tile.broken") == tab.texts("#rules li") == ["clause 1: x1 or x2"]
    tab.press("End")
    assert (tab.texts("#standings"), tab.texts(".cell")) == (["3 / 0 / 0"], ["T", "F", "T"])


def test_a_guess_that_breaks_a_cage_turns_it_red(tab, show):
    rules = [*map(AllDifferent, sudoku(4).groups), Sum([0, 1], 3), Sum([2, 3], 7)]
    solution = [1, 2, 3, 4, 3, 4, 1, 2, 2, 1, 4, 3, 4, 3, 2, 1]
    show([0, 2, *[0] * 14], solution, problem_of(16, 4, rules))
    assert (tab.texts(".label"), tab.texts(".broken")) == (["3", "7"], [])
    tab.press("n")
    assert (tab.texts(".label.broken"), tab.texts(".cell.clash")) == (["3"], ["2", "2"])
    assert "r1c1 + r1c2 must be 3" in tab.texts("#rules li")


def test_queens_stand_in_their_columns(tab, show):
    (found,) = stated.instances(stated.family_named("queens:side=6"), 0, "train", 1)
    show(found.puzzle, found.solution, found.problem)
    tab.press("End")
    board = np.array(tab.texts(".square")).reshape(6, 6)
    assert (np.nonzero(board)[1] + 1).tolist() == found.solution.tolist()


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
