"""Files as other programs save them."""

import bz2
import csv
import gzip
import io
import json
import lzma

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

import rmdc
from rmdc.data_gen.reading import read_all, source
from rmdc.errors import InputError
from tests.data_gen.reading.samples import boxed, grid, line, puzzle, rows, solved

BOARDS = [puzzle(seed=seed) for seed in range(3)]
SOLVED = [solved(seed=seed) for seed in range(3)]
LINES, KEYS = list(map(line, BOARDS)), list(map(line, SOLVED))
RECORDS = [{"puzzle": p, "solution": s} for p, s in zip(LINES, KEYS, strict=True)]


@pytest.fixture
def read(tmp_path):
    def read(data, name="puzzles.txt"):
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_all(tmp_path / name)

    return read


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def table(header, body, delimiter=","):
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter).writerows([header, *body] if header else body)
    return stream.getvalue()


def pairs(write):
    return [[write(board), write(key)] for board, key in zip(BOARDS, SOLVED, strict=True)]


def records(write, names=("puzzle", "solution")):
    return [dict(zip(names, pair, strict=True)) for pair in pairs(write)]


def saved(write, array, **options):
    stream = io.BytesIO()
    write(stream, array, **options)
    return stream.getvalue()


def from_zero(blank):
    return lambda board: [value - 1 if value else blank for value in board]


HEADER = ["puzzle", "solution"]
WITH_SOLUTIONS = {
    "initial_board": json_lines(records(line, ("initial_board", "solution"))),
    "unknown keys": json_lines(records(line, ("x", "y"))),
    "camel case": json_lines(records(rows, ("startingGrid", "solvedGrid"))),
    "final before initial": table(["final_board", "initial_board"], [p[::-1] for p in pairs(line)]),
    "grids in strings": json_lines(records(lambda b: grid(b, " ", "0"))),
    "boxed in strings": json_lines(records(boxed)),
    "rows as strings": json_lines(records(lambda b: grid(b).split())),
    "cells as strings": json_lines(records(lambda b: [str(v or "") for v in b])),
    "floats": json_lines(records(lambda b: list(map(float, b)))),
    "nulls": json_lines(records(lambda b: [v or None for v in b])),
    "from zero, null": json_lines(records(from_zero(None))),
    "from zero, -1": json_lines(records(from_zero(-1))),
    "tokens": json_lines(records(lambda b: [v + 1 for v in b])),
    "nested": json_lines({"id": 1, "doc": record} for record in RECORDS),
    "wrapped": json.dumps({"name": "mine", "tags": ["a"], "data": RECORDS}, indent=1),
    "wrapped twice": json.dumps({"meta": {"model": "m"}, "sets": {"test": RECORDS}}),
    "lists": json.dumps({"puzzles": LINES, "solutions": KEYS}),
    "pandas columns": json.dumps({k: dict(enumerate(r[k] for r in RECORDS)) for k in HEADER}),
    "pandas index": json.dumps(dict(enumerate(RECORDS))),
    "pandas split": json.dumps({"columns": HEADER, "index": [0, 1, 2], "data": pairs(line)}),
    "pandas values": json.dumps(pairs(line)),
    "pandas table": json.dumps({"schema": {"primaryKey": ["id"]}, "data": RECORDS}),
    "lists in csv": table(HEADER, pairs(list)),
    "lists without a header": table(None, pairs(list)),
    "lists in tsv": table(HEADER, pairs(rows), "\t"),
    "arrays in csv": table(HEADER, pairs(np.array)),
    "numpy scalars in csv": table(HEADER, pairs(lambda b: list(np.array(b)))),
    "grids in csv": table(HEADER, pairs(lambda b: grid(b, " "))),
    "spaced in csv": table(HEADER, pairs(lambda b: " ".join(map(str, b)))),
    "underscores": table(HEADER, pairs(lambda b: line(b, "_"))),
    "prompts": table(
        ["prompt", "answer"],
        [
            [f"Solve this 9x9 Sudoku, please:\n{grid(b, ' ')}\nThanks.", k]
            for b, k in zip(BOARDS, KEYS, strict=True)
        ],
    ),
    "a column a cell, twice": table(
        [f"{name}_{i}" for name in HEADER for i in range(81)], [p + s for p, s in pairs(list)]
    ),
}
WITHOUT = {
    "list of grids": json.dumps(list(map(rows, BOARDS))),
    "list of grids, indented": json.dumps(list(map(rows, BOARDS)), indent=2),
    "list of flat boards": json.dumps(BOARDS),
    "list of flat boards, indented": json.dumps(BOARDS, indent=2),
    "a grid a line": json_lines(map(rows, BOARDS)),
    "a list a line": json_lines([v or None for v in board] for board in BOARDS),
    "under one key": json.dumps({"count": 3, "puzzles": LINES}),
    "under an unknown key": json.dumps({"hard": list(map(rows, BOARDS))}),
    "a series": json.dumps(dict(enumerate(LINES))),
    "numbered columns": table(list(range(81)), BOARDS),
    "a last separator": table([*range(81), ""], [[*board, ""] for board in BOARDS]),
    "a grid in a string a line": json_lines(map(grid, BOARDS)),
    "many columns": table(None, [[text, *"abcdefghijklmnopqrst"] for text in LINES]),
    "long notes": "".join(f"{text} {'so hard ' * 9}\n" for text in LINES),
    "numbered from 1": table(list(range(1, 82)), BOARDS, ";"),
    "with an index": table(["", *range(81)], [[i, *b] for i, b in enumerate(BOARDS)]),
    "named by place": table(
        ["id", *(f"r{i // 9}c{i % 9}" for i in range(81))], [[7, *board] for board in BOARDS]
    ),
    "savetxt": saved(np.savetxt, BOARDS),
    "savetxt with commas": saved(np.savetxt, BOARDS, delimiter=","),
    "savetxt of grids": saved(np.savetxt, np.reshape(BOARDS, (-1, 9))),
    "grids from zero": "\n".join(table(None, rows(from_zero(-1)(b)), " ") for b in BOARDS),
    "sadman": "".join(
        f"[Options]\nfoo=1\n[Puzzle]\n{grid(b)}[State]\n{grid(s)}" for b, s in pairs(list)
    ),
    "spaced rules": "\n".join(boxed(board, "- - - - - - - - - - -") for board in BOARDS),
}


@pytest.mark.parametrize("name", WITH_SOLUTIONS | WITHOUT)
def test_every_form_gives_the_same_boards(read, name):
    batch = read((WITH_SOLUTIONS | WITHOUT)[name])
    assert batch.boards.tolist() == BOARDS
    assert batch.solutions.tolist() == SOLVED if name in WITH_SOLUTIONS else batch.solutions is None


@pytest.mark.parametrize("side", [4, 9, 16])
@pytest.mark.parametrize("blank", "_?*-xX")
def test_other_marks_for_a_blank(read, blank, side):
    board = [0] * side + puzzle(side, kept=0.7)[side:]  # The first row looks like a rule.
    for text in (line(board, blank), grid(board, "", blank), grid(board, " ", blank)):
        assert read(text).boards.tolist() == [board]
        assert read(json.dumps({"puzzle": text})).boards.tolist() == [board]
    assert rmdc.solve([line(board, blank)], "exact")[0].puzzle == line(board)


@pytest.mark.parametrize("blank", "-.")
def test_hexadecimal_boards(read, blank):
    board = puzzle(16)
    marks = [f"{value - 1:X}" if value else blank for value in board]
    for text in ("".join(marks), table(None, rows(marks), "\t")):
        assert read(text).boards.tolist() == [board]


def test_a_grid_from_pandas(read):
    body = rows(BOARDS[0])
    with_index = table(["", *range(9)], [[i, *row] for i, row in enumerate(body)])
    for text in (table(range(9), body), with_index):
        assert read(text).boards.tolist() == BOARDS[:1]


def test_sixteen_small_boards_are_not_one_large_one(read):
    boards = [puzzle(4, seed, kept=0.6) for seed in range(16)]
    for text in (json.dumps(boards), json.dumps(list(map(line, boards))), table(range(16), boards)):
        assert read(text).boards.tolist() == boards
    assert len(read(json.dumps([puzzle(6)] * 36)).boards) == 36
    assert read(json.dumps(rows(puzzle(16)))).boards.tolist() == [puzzle(16)]


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_files(read, monkeypatch, suffix, module):
    packed = module.compress(table(HEADER, pairs(line)).encode())
    assert read(packed, f"p.csv.{suffix}").solutions.tolist() == SOLVED
    for damaged in (packed[:-9], packed[:20] + bytes(20) + packed[40:], b"text"):
        with pytest.raises(InputError, match=f"cannot read .*p.{suffix}"):
            read(damaged, f"p.{suffix}")
    monkeypatch.setattr(source, "CHUNK_BYTES", 1000)
    monkeypatch.setattr(source, "MAX_EXPANSION", 50)
    with pytest.raises(InputError, match="more than 50 times its size"):
        read(module.compress(b"\n" * 10**6), f"p.{suffix}")


ARRAY = np.array(BOARDS)
ARRAYS = {
    "flat": ARRAY,
    "square floats": ARRAY.reshape(3, 9, 9).astype(float),
    "tokens": np.uint8(ARRAY + 1),
    "from zero": np.int8(ARRAY - 1),
    "nan": np.where(ARRAY, ARRAY, np.nan),
    "text": np.array(LINES),
    "bytes": np.array(LINES, "S"),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(read, name):
    assert read(saved(np.save, ARRAYS[name]), "p.npy").boards.tolist() == BOARDS
    if name != "bytes":
        assert [answer.puzzle for answer in rmdc.solve(ARRAYS[name], "exact")] == LINES


def test_an_array_is_never_unpickled(read, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    for data in (saved(np.save, np.array([Trap()])), saved(np.save, ARRAY)[:-9], b""):
        with pytest.raises(InputError, match=r"cannot read .*p\.npy"):
            read(data, "p.npy")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("write", [line, list, rows])
def test_parquet(read, write):
    def packed(body):
        stream = io.BytesIO()
        parquet.write_table(pyarrow.Table.from_pylist(body), stream)
        return stream.getvalue()

    batch = read(packed(records(write)), "p.parquet")
    assert (batch.boards.tolist(), batch.solutions.tolist()) == (BOARDS, SOLVED)
    with pytest.raises(InputError, match="record 4: the puzzle is missing"):
        read(packed([*records(write), {"puzzle": None}]), "p.parquet")
    with pytest.raises(InputError, match="cannot read"):
        read(packed(records(write))[:-9], "p.parquet")


MARKS = [str(v) if v else "1478"[: 2 + i % 3] for i, v in enumerate(BOARDS[0])]
REFUSED = [
    (f'<?xml version="1.0"?>\n<game data="{LINES[0]}"/>', "is XML"),
    (f":0000:1:+{KEYS[0][0]}{LINES[0][1:]}:::182:", r"line 1: .* a \+ before .* HoDoKu"),
    ("+---+---+\n" + table(None, rows(MARKS), " "), "pencil marks"),
    ("1........" * 81, "pencil marks"),
    ("version https://git-lfs.github.com/spec/v1\nsize 3\n", "Git LFS pointer"),
    ("".join(str(v - 1) if v else "." for v in BOARDS[0]), "values from 0 to 8, add 1"),
    ("puzzle\n30000020100004.0\n", "line 2: .* 14 cells.*leading zeros"),
    (json.dumps({"train": RECORDS, "test": RECORDS[1:]}), r"several lists of rows \(train"),
    (json.dumps({"train": RECORDS, "test": RECORDS[::-1]}), "train.puzzle and test.puzzle both"),
    (json.dumps({"puzzle": from_zero(9)(BOARDS[0])}), "values from 0, and 9 for a blank"),
    (json.dumps({"puzzles": [LINES[0], LINES[1][1:], LINES[2]]}), "record 2: .* 80 cells"),
    (json_lines([*RECORDS, {"puzzle": f"Compare {LINES[0]} with {LINES[1]}"}]), "line 4: the puz"),
    (json.dumps({"puzzle": [10, *BOARDS[0][2:]]}), "80 cells"),
    ('{"puzzle": ' + "[" * 40 + "]" * 40 + "}", "nested 32 deep"),
    ('{"a":' * 10**5, "nested 32 deep"),
    ("[" * 10**5, "nested 32 deep"),
]


@pytest.mark.parametrize(("text", "message"), REFUSED, ids=range(len(REFUSED)))
def test_a_refusal_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_rows_may_span_chunks(read, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 900)
    text = table(HEADER, pairs(lambda board: grid(board, " ")) * 5 + pairs(line) * 5)
    assert read(text).boards.tolist() == BOARDS * 10
    assert read(json.dumps({"data": RECORDS * 30}, indent=1)).boards.tolist() == BOARDS * 30


@pytest.mark.parametrize(
    ("puzzles", "options", "message"),
    [
        (LINES[0], {"colours": 2.5}, "colours must be a whole number, got 2.5"),
        (LINES[0], {"colours": "4"}, "colours must be a whole number, got '4'"),
        (LINES[0], {"problem": 5}, "problem must be a name or a Problem"),
        (LINES[0], {"regions": 5}, "regions must be a path"),
        ([np.zeros((4, 4)), np.zeros((4, 5))], {}, "differ in length"),
    ],
)
def test_arguments_of_the_wrong_kind(puzzles, options, message):
    with pytest.raises(InputError, match=message):
        rmdc.solve(puzzles, "exact", **options)
