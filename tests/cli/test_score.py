import csv
import io
import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from rmdc.boards import scoring
from rmdc.cli.main import main
from tests.data_gen.reading.samples import boxed, grid, line, puzzle, rows, solved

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
    assert found["puzzles_with_several_solutions"] == (1, 1)
    found = score(f"{OPEN},{KEY}\n{OPEN},{KEY}\n{CLOSED},{KEY}\n")
    assert (found["board_accuracy"], found["repeated_puzzles"]) == ((3, 3), (1, 3))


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
        f"Model output\nno answer\n{KEY}\n",
        f"id,response\na,Unable to answer\nb,{KEY}\n",
        f"{numbers(OTHER)}\n{numbers(OTHER)}\n",
    ],
)
def test_bare_predictions_are_matched_in_order(score, text):
    assert score(text, puzzles=f"{OPEN}\n{CLOSED}\n")["board_accuracy"] == (1, 2)
    assert "2 predictions for 1 puzzles" in score(text, puzzles=OPEN)


def test_a_failed_first_answer_is_not_taken_for_a_title(score):
    found = score(f"none\n{KEY}\n", puzzles=f"{OPEN}\n{CLOSED}\n")
    assert (found["board_accuracy"], column("grade")) == ((1, 2), ["not_a_board", "correct"])


@pytest.mark.slow
def test_the_answer_key_is_never_graded_by_mistake(score):
    for attempt in (OTHER, f"It is {OTHER}", KEY[:9], "", "timeout", "0", CLOSED):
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


def test_a_folder_of_training_puzzles_is_not_taken_for_a_run(score):
    Path("seen").mkdir()
    Path("seen/first.txt").write_text(f"{OPEN}\n")
    found = score(f"{OPEN},{KEY}\n{CLOSED},{KEY}\n", "--train=seen")
    assert found["in_train_exactly"] == (1, 2)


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
        (f'puzzle,prediction\n{OPEN},"12\n{OPEN},{KEY}\n', "line 2: a quote"),
        (f"puzzle,prediction\n{OPEN},1,2,3\n", "line 2: 4 fields under 2 headings"),
        (f"puzzle,pred,pred\n{OPEN},{KEY},\n", "pred (2), pred (3)"),
        (json.dumps(RECORDS[0]) + '\n\n{"puzzle": \n', "line 3: the file ends"),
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
    twice = f"{OPEN},{KEY}\n" * 2 + f"{CLOSED},{KEY}\n"
    assert "line 2: this puzzle has a prediction" in score(twice, puzzles=f"{OPEN}\n{CLOSED}")


PUZZLES = [puzzle(seed=seed, kept=0.6) for seed in range(3)]
SOLVED = [solved(seed=seed) for seed in range(3)]
PUZZLE, RIGHT, WRONG = line(PUZZLES[0]), line(SOLVED[0]), line(SOLVED[1])
SPACED = grid(SOLVED[0], " ")


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(records):
    writer = csv.DictWriter(stream := io.StringIO(), list(records[0]))
    writer.writeheader()
    writer.writerows(records)
    return stream.getvalue()


REPLIES = {
    "correct": [
        f"<answer>{RIGHT}</answer>",
        f"I try {WRONG}.\n<answer>{WRONG}</answer> No:\n<ANSWER>\n{SPACED}</ANSWER> Done 1 2 3.",
        f"<think>```{WRONG}``` <answer>{WRONG}</answer></think>\n\nSo:\n{SPACED}",
        f"<answer>\n```json\n{rows(SOLVED[0])}\n```",
        f"```\n{WRONG}\n```\nNo, row 1 fails.\n```text\n{boxed(SOLVED[0])}```",
        f"\\boxed{{{WRONG}}}, or rather $\\boxed{{\\text{{{RIGHT}}}}}$ and not {WRONG}",
        "\\boxed{\\begin{array}{ccc|ccc|ccc}\n\\hline\n"
        + grid(SOLVED[0], " & ", after=" \\\\")
        + "\\end{array}}",
        f"{RIGHT}<|endoftext|>",
        f"{RIGHT}</s>",
        f"{RIGHT}.",
        f"**{RIGHT}**",
        f"The 9x9 puzzle {PUZZLE} has the solution {RIGHT}.",
        f"Here is solution 1.\n\n{SPACED}\n81 cells are filled.",
        "".join(f"Row {i + 1}: {row}\n" for i, row in enumerate(SPACED.splitlines())),
        "".join(f"{i + 1}. {row}\n" for i, row in enumerate(SPACED.splitlines())),
        grid(SOLVED[0], " | ", before="| ", after=" |").replace("\n", "\n|---|---|\n", 1),
        grid(SOLVED[0], " │ ", before="│ ", after=" │"),
        boxed(SOLVED[0], "- - - - - - - - - - -"),
        f"tensor({SOLVED[0]}, device='cuda:0')",
        repr(np.uint8(rows(SOLVED[0]))),
        json.dumps({"solution": rows(SOLVED[0])}),
        f"答案是：{RIGHT}。",  # noqa: RUF001
    ],
    "changes_a_clue": [f"<answer>{RIGHT}</answer><answer>{WRONG}</answer>"],
    "has_blanks": [f"I got as far as:\n{grid(PUZZLES[0], ' ', '_')}"],
    "not_a_board": [
        f"{RIGHT} <answer>I give up</answer>",
        f"<think>Perhaps {RIGHT}, but",
        f"Either {RIGHT} or {WRONG}",
        f"<answer>{RIGHT}5</answer>",
        RIGHT[:72],
    ],
}


@pytest.mark.parametrize("write", [json_lines, as_csv])
def test_the_board_is_found_in_a_reply(score, write):
    replies = [(grade, reply) for grade in REPLIES for reply in REPLIES[grade]]
    score(write([{"puzzle": PUZZLE, "solution": RIGHT, "text": 1, "reply": r} for _, r in replies]))
    assert list(zip(column("grade"), (reply for _, reply in replies), strict=True)) == replies


def results(**columns):
    """The puzzles, with the columns that these functions make of each and of its solution."""
    pairs = zip(PUZZLES, SOLVED, strict=True)
    return [{key: write(p, s) for key, write in columns.items()} for p, s in pairs]


def asked(board, _):
    return line(board)


def right(_, solution):
    return line(solution)


def chat(board, solution):
    said = {"system": "Be brief.", "user": f"Solve:\n{grid(board, ' ', '_')}"}
    said["assistant"] = f"<answer>{line(solution)}</answer>"
    return [{"role": role, "content": text} for role, text in said.items()]


ALL_RIGHT = {
    "wrapped": json.dumps({"model": "m", "results": results(puzzle=asked, prediction=right)}),
    "nested": json_lines(
        results(
            doc=lambda p, s: {"question": line(p), "answer": line(s[::-1])},
            response=lambda p, s: {"id": "a", "choices": [{"message": {"content": line(s)}}]},
        )
    ),
    "chat": json_lines(results(messages=chat)),
    "in a prompt": as_csv(results(prompt=lambda p, s: f"Fill in: {line(p)}.", output=right)),
    "prompt beside puzzle": json_lines(
        results(prompt=lambda p, s: f"Fill in {line(p)}", puzzle=asked, model_solution=right)
    ),
    "tokens": json_lines(results(puzzle=asked, pred=lambda p, s: [v + 1 for v in s])),
    "classes": json_lines(results(puzzle=asked, pred=lambda p, s: [v - 1 for v in s])),
    "classes as text": as_csv(
        results(puzzle=asked, pred=lambda p, s: line([v - 1 for v in s], "0"))
    ),
    "all in tokens": as_csv(
        results(inputs=lambda p, s: [v + 1 for v in p], preds=lambda p, s: [v + 1 for v in s])
    ),
    "a column a cell": as_csv(
        results(puzzle=asked, **{f"pred_{i}": lambda p, s, i=i: s[i] for i in range(81)})
    ),
}


@pytest.mark.parametrize("form", ALL_RIGHT)
def test_results_as_programs_save_them(score, form):
    assert score(ALL_RIGHT[form])["board_accuracy"] == (3, 3)
    assert column("puzzle") == list(map(line, PUZZLES))


@pytest.mark.parametrize("write", [json_lines, as_csv, lambda rows: json.dumps({"rows": rows})])
@pytest.mark.parametrize("key", ["solution", "expected_output", "output", "completion", "y"])
@pytest.mark.parametrize("name", ["prediction", "llm_output"])
@pytest.mark.parametrize("failure", [None, "error", RIGHT[:30], RIGHT[:72]])
def test_failed_predictions_never_give_way_to_the_key(score, write, key, name, failure):
    found = score(write(results(puzzle=asked, **{key: right, name: lambda p, s: failure})))
    assert "give --column" in found if isinstance(found, str) else found["board_accuracy"] == (0, 3)


@pytest.mark.parametrize("key", ["solution", "output", "completion", "final_board", "y"])
def test_an_empty_column_of_any_name_may_hold_the_predictions(score, key):
    text = json_lines(results(puzzle=asked, **{key: right}, mine=lambda p, s: None))
    assert "give --column" in score(text)


def test_a_nested_column_is_named_by_its_path(score):
    text = json_lines(
        results(puzzle=asked, a=lambda p, s: [{"text": line(s), "score": 1}], b=asked)
    )
    assert "its columns: puzzle, a.text, a.score, b" in score(text, "--column=c")
    assert score(text, "--column=a.text")["board_accuracy"] == (3, 3)
    assert score(text, "--column=a")["board_accuracy"] == (3, 3)


def test_a_partly_solved_board_is_not_taken_for_the_puzzle(score):
    def partly(board, solution):
        return line(solution[:9] + board[9:])

    named = as_csv(results(final_board=partly, initial_board=asked))
    for text in (named, named.split("\n", 1)[1]):
        assert score(text)["has_blanks"] == (3, 3)
        assert column("puzzle") == list(map(line, PUZZLES))


def test_boards_that_pandas_wrote_as_floats(score):
    assert score(f"puzzle,pred\n{OPEN},{KEY}.0\n{CLOSED},\n")["board_accuracy"] == (1, 2)


def test_arrays_of_tokens(score):
    np.save("inputs.npy", np.array(PUZZLES) + 1)
    np.save("preds.npy", np.array([SOLVED[0], SOLVED[1], SOLVED[0]]) + 1)
    assert main(["score", "preds.npy", "--puzzles=inputs.npy", "--rows=rows.csv"]) == 0
    assert column("grade") == ["correct", "correct", "changes_a_clue"]


def test_pass_at_k_is_the_mean_over_all_draws():
    for n, k in itertools.combinations_with_replacement(range(6, 0, -1), 2):
        draws = list(itertools.combinations(range(n), k))
        expected = [np.mean([min(draw) < right for draw in draws]) for right in range(n + 1)]
        assert scoring.pass_at(k, np.full(n + 1, n), np.arange(n + 1)) == pytest.approx(expected)


@pytest.mark.parametrize("form", ["lists", "objects", "grids", "csv", "rows"])
def test_samples_give_pass_at_k(score, capsys, form):
    write = rows if form == "grids" else line
    samples = [
        [write(s)] * c + [write(s[::-1])] * (4 - c) for c, s in zip((0, 1, 4), SOLVED, strict=True)
    ]
    samples[0][0] = None
    if form == "objects":
        samples = [[{"text": each, "score": 1} for each in some] for some in samples]
    pairs = list(zip(map(line, PUZZLES), samples, strict=True))
    if form == "rows":
        pairs = [(board, some[i]) for i in range(4) for board, some in pairs]
    records = [{"puzzle": board, "completions": some} for board, some in pairs]
    found = score((as_csv if form == "csv" else json_lines)(records))
    assert (found["board_accuracy"], found["missing"]) == ((5, 12), (1, 12))
    assert column("sample") == list("1234") * 3
    main(["score", "given", "--format=json"])
    table = {row["metric"]: row for row in json.loads(capsys.readouterr().out)["rows"]}
    for k, share in {1: 5 / 12, 2: 1 / 2, 4: 2 / 3}.items():
        row = table[f"pass@{k}"]
        assert (row["share"], row["of"]) == (pytest.approx(share), 3)
        assert row["share low"] < share - 0.3 and share + 0.2 < row["share high"]
