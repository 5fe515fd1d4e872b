import csv
import json
from pathlib import Path

import pytest

from rmdc.cli.main import main

KEY, OTHER = "1234341221434321", "1234341223414123"
OPEN, CLOSED = "12343412........", "123.34.22..34.21"  # Several solutions, and one.
ANSWERS = {
    OTHER: "correct",
    "": "missing",
    "I give up": "not_a_board",
    "2134342112434312": "changes_a_clue",
    "1234341221434320": "has_blanks",
    "1234341221432143": "breaks_a_rule",
}


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def score(text, *flags, **files):
        for name, content in {"given": text, **files}.items():
            Path(name).write_text(content)
        named = [f"--{name}={name}" for name in files]
        code = main(["score", "given", "--format=json", "--rows=rows.csv", *named, *flags])
        out, err = capsys.readouterr()
        if code:
            assert (code, out) == (2, "")
            return err
        return {row["metric"]: (row["count"], row["of"]) for row in json.loads(out)["rows"]}

    return score


def column(name):
    return [row[name] for row in csv.DictReader(Path("rows.csv").read_text().splitlines())]


def test_predictions_are_graded_by_the_rules_and_not_by_the_key(score):
    rows = "".join(f"{OPEN},{KEY},{answer}\n" for answer in ANSWERS)
    found = score("puzzle,solution,prediction\n" + rows)
    assert column("grade") == list(ANSWERS.values())
    assert found["board_accuracy"] == found["breaks_a_rule"] == (1, 6)
    assert (found["puzzles_with_several_solutions"], found["repeated_puzzles"]) == ((6, 6), (5, 6))


def test_cells_are_scored_where_the_solution_is_unique(score):
    found = score(f"{CLOSED},1234341221134321\n{OPEN},{OTHER}\n11..............,{KEY}\n")
    assert (found["blank_cell_accuracy"], found["puzzles_with_no_solution"]) == ((4, 5), (1, 3))


def numbers(board):
    return [[int(cell) for cell in board[i : i + 4].replace(".", "0")] for i in (0, 4, 8, 12)]


RECORDS = [
    {"id": 1, "Question": OPEN, "output": KEY},
    {"id": 2, "Question": CLOSED, "output": None},
]
FORMS = {
    "semicolons": f"\ufeffMy run\r\n\r\nID;Puzzle;Model output\r\n"
    f"1;{OPEN};{KEY}\r\n;;\r\n2;{CLOSED};\r\n",
    "a title": f"Sudoku predictions\n{OPEN},{KEY}\n{CLOSED},\n",
    "no header": f"{OPEN}\t{KEY}\n{CLOSED}\tnone\n",
    "spaces": f"{OPEN}  {KEY}\n{CLOSED}\n",
    "drawn": f'puzzle,response\n{OPEN},"1 2 | 3 4\n3 4 | 1 2\n----+----\n\n'
    f'2 1 4 3\n4 3 2 1"\n{CLOSED},"#\n"',
    "rmdc solve": f"puzzle,solution,status,solver,steps\n"
    f"{OPEN},{KEY},solved,model,4\n{CLOSED},,unsolved,model,9\n",
    "kept as text": f"puzzle,pred\n'{OPEN},=\"{KEY}\"\n'{CLOSED},\n",
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "json numbers": json.dumps({"puzzle": numbers(OPEN), "prediction": int(KEY)})
    + json.dumps({"puzzle": CLOSED, "prediction": numbers(CLOSED)}),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_write_them(score, form):
    assert score(FORMS[form])["board_accuracy"] == (1, 2)
    assert column("puzzle") == [OPEN, CLOSED]


def test_values_above_nine_may_be_numbers(score):
    grid = [(4 * (row % 4) + row // 4 + cell) % 16 + 1 for row in range(16) for cell in range(16)]
    record = json.dumps({"puzzle": [0, *grid[1:]], "prediction": grid})
    assert score(record)["board_accuracy"] == (1, 1)


def test_the_test_set_makes_a_skipped_puzzle_count(score):
    found = score(f"puzzle,prediction\n{CLOSED},{KEY}\n", puzzles=f"{OPEN}\n{CLOSED}\n")
    assert (found["board_accuracy"], column("grade")) == ((1, 2), ["missing", "correct"])


@pytest.mark.parametrize(
    "text",
    [
        f"{OTHER}\nnone\n",
        f"Model output\n{OTHER}\nno idea\n",
        f"{numbers(OTHER)}\n{numbers(OTHER)}\n",
    ],
)
def test_bare_predictions_are_matched_in_order(score, text):
    assert score(text, puzzles=f"{OPEN}\n{CLOSED}\n")["board_accuracy"] == (1, 2)
    assert "2 predictions for 1 puzzles" in score(text, puzzles=OPEN)


def test_a_failed_first_answer_is_not_taken_for_a_title(score):
    found = score(f"none\n{KEY}\n", puzzles=f"{OPEN}\n{CLOSED}\n")
    assert (found["board_accuracy"], column("grade")) == ((1, 2), ["not_a_board", "correct"])


def test_the_answer_key_is_never_graded_by_mistake(score):
    for attempt in (OTHER, f"It is {KEY}"):
        text = f"puzzle,solution,mine\n{CLOSED},{KEY},{attempt}\n"
        assert "give --column; its columns: puzzle, solution, mine" in score(text)
        assert score(text, "--column=Mine") == score(text, "--column=3")
        assert score(text, "--column=mine")["board_accuracy"] == (0, 1)


def test_a_column_named_output_may_be_the_key(score):
    assert "give --column" in score(f"input,output,mine\n{CLOSED},{KEY},{OTHER}\n")
    found = score(f"input,target,output\n{CLOSED},{KEY},{OTHER}\n")
    assert found["board_accuracy"] == (0, 1)


def test_overlap_with_training_is_up_to_symmetry(score):
    image = CLOSED[::-1].translate(str.maketrans("1234", "2341"))
    text = f"{OPEN},{KEY}\n{CLOSED},{KEY}\n1...............,none\n"
    found = score(text, train=f"puzzle\n{image}\n{OPEN}\n")
    assert (found["in_train_exactly"], found["in_train_up_to_symmetry"]) == ((1, 3), (2, 3))
    assert found["board_accuracy_not_in_train"] == (0, 1)
    assert column("line_in_train") == ["3", "2", ""]


def test_other_rules(score):
    text = "1...............,1234214334124321\n1...............,1234234134124123\n"
    assert score(text)["board_accuracy"] == (0, 2)
    assert score(text, "--problem=latin4")["board_accuracy"] == (2, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no predictions"),
        ("puzzle,prediction\n", "has no predictions"),
        (f"{OPEN},{KEY}\n{OPEN[1:]},{KEY}\n", "line 2: the puzzle '2343412........' has 15 cells"),
        (f"{OPEN[1:]},none\n{OPEN},{KEY}\n", "line 1: the puzzle"),
        (f"puzzle,prediction\n{OPEN},1.23434E+15\n", "line 2: the prediction is 1.23434E+15"),
        (f'puzzle,prediction\n{OPEN},"12\n{OPEN},{KEY}\n', "line 2: not valid CSV"),
        (f"puzzle,prediction\n{OPEN},1,2,3\n", "line 2: 4 fields under 2 headings"),
        (f"puzzle,pred,pred\n{OPEN},{KEY},\n", "two columns are named 'pred'"),
        (json.dumps(RECORDS[0]) + '\n\n{"puzzle": \n', "line 3: not valid JSON"),
        (f"{KEY}\n", "give --puzzles"),
        (f"{OPEN}\n", "give --column"),
        (f"id,puzzle\n1,{OPEN}\n", "give --column"),
    ],
)
def test_bad_files_are_refused(score, text, message):
    assert message in score(text)
    assert not Path("rows.csv").exists()


def test_predictions_outside_the_test_set_are_refused(score):
    assert "line 1: this puzzle is not in --puzzles" in score(f"{OPEN},{KEY}", puzzles=CLOSED)
    assert "line 2: this puzzle has a prediction" in score(f"{OPEN},{KEY}\n" * 2, puzzles=OPEN)
