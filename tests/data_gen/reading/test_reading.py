import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmdc.data_gen.reading import chosen_problem, read_all, read_puzzles, source, uniform
from rmdc.errors import InputError
from rmdc.kernels.problem import all_different
from tests.data_gen.reading.samples import boxed, grid, line, puzzle, rows, solved

BOARDS = [puzzle(seed=seed) for seed in range(3)]
SOLVED = [solved(seed=seed) for seed in range(3)]
A, B, C = map(line, BOARDS)
SA, SB, SC = map(line, SOLVED)
FOURS = [puzzle(4, seed, kept=0.6) for seed in range(16)]


def each(template):
    return "".join(
        template.format(i=i + 1, p=line(board), z=line(board, "0"), s=line(SOLVED[i])) + "\n"
        for i, board in enumerate(BOARDS)
    )


@pytest.fixture
def read(tmp_path):
    def read(text, *args, **options):
        path = tmp_path / "puzzles.txt"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_all(path, *args, **options)

    return read


WITH_SOLUTIONS = {
    "header": "puzzle,solution\n" + each("{p},{s}"),
    "no header": each("{z},{s}"),
    "solution first": each("{s},{p}"),
    "solution first, named": "Answer;Question\n" + each("{s};{z}"),
    "unknown names": "a,b,c\n" + each("{i},{s},{p}"),
    "title over header": "My puzzles,,\n2024,,\n,,\nid,Puzzles,Solutions\n" + each("{i},{p},{s}"),
    "quoted": '"puzzle","note","solution"\n' + each('"{p}","a, ""b""","{s}"'),
    "note of two lines": "note,puzzle,solution\n" + each('"one\ntwo",{p},{s}'),
    "counts": each("{p}:1:{s}"),
    "spaces": each("{p}  {s}"),
    "markdown": "| puzzle | solution |\n|---|---|\n" + each("| {p} | {s} |"),
    "id named puzzle": "puzzle\tgrid\tsolution\n" + each("{i}\t{p}\t{s}"),
    "ids like 4x4 boards": each("000000000000000{i},{z},{s}"),
    "json": json.dumps(
        [{"puzzle": line(b), "solution": line(s)} for b, s in zip(BOARDS, SOLVED, strict=True)],
        indent=2,
    ),
    "json lines": each('{{"id": {i}, "Puzzle": "{p}", "solution": "{s}"}}'),
}
WITHOUT = {
    "dots": each("{p}"),
    "no last newline": each("{z}").strip(),
    "windows": "\ufeff" + each("{p}").replace("\n", "\r\n"),
    "old mac": each("{p}").replace("\n", "\r"),
    "latin-1 title": "Énigmes, 17 clues\n".encode("latin-1") + each("{p}").encode(),
    "underlined title": "3 puzzles\n" + "=" * 81 + "\n" + each("{p}"),
    "comments and gaps": each("# {s}\n\n  {p}  "),
    "numbered titles": each("Puzzle {i}\n{p}"),
    "repeated header": each("puzzle,level\n{p},easy"),
    "id and rating": each("000{i}5097c6c3 {z}  7.2"),
    "ids like 4x4 puzzles": each("010020030000400{i} {z}"),
    "labels of several words": f"easy {A}\nvery hard {B}\nnot so hard {C}\n",
    "kept as text": each('="{z}"'),
    "ellipses": each("{p}").replace("...", "…"),
    "fenced": "```\n" + each("{p}") + "```\n",
    "json strings": json.dumps([A, B, C]),
    "json grids": json.dumps([{"board": rows(board)} for board in BOARDS]),
    "a column a cell": ",".join(f"c{i}" for i in range(81))
    + "".join("\n" + ",".join(map(str, board)) for board in BOARDS),
    "rows on one line": "".join(" ".join(map(line, rows(board))) + "\n" for board in BOARDS),
    "titled grids": "".join(f"Grid 0{i}\n" + grid(b, blank="0") for i, b in enumerate(BOARDS)),
    "stacked grids": "".join(map(grid, BOARDS)),
    "boxed": "\n".join(map(boxed, BOARDS)),
    "tightly boxed": "\n".join(boxed(board, "-" * 11, "|", "") for board in BOARDS),
    "drawn": "\n".join(boxed(board, "──────┼───────┼──────", " │ ") for board in BOARDS),
    "bands apart": "\n".join(boxed(board, "", "  ") for board in BOARDS),
    "pasted": "\n".join(grid(board, "\t", "") for board in BOARDS),
    "sheet": ",,,,,,,,\n".join(grid(board, ",", "") for board in BOARDS),
    "sheet with margin": "Title;;;;;;;;;\n" + "".join(grid(b, ";", "", ";") for b in BOARDS),
    "markdown grids": "\n".join(grid(board, " | ", " ", "| ", " |") for board in BOARDS),
    "python lists": "".join(grid(board, ", ", "0", " [", "],") for board in BOARDS),
}


@pytest.mark.parametrize("chunk", [1000, source.CHUNK_BYTES])
@pytest.mark.parametrize("name", WITH_SOLUTIONS | WITHOUT)
def test_every_form_gives_the_same_boards(read, monkeypatch, name, chunk):
    monkeypatch.setattr(source, "CHUNK_BYTES", chunk)
    batch = read((WITH_SOLUTIONS | WITHOUT)[name])
    assert batch.problem.is_sudoku9
    assert batch.boards.tolist() == BOARDS
    if name in WITH_SOLUTIONS:
        assert batch.solutions.tolist() == SOLVED
    else:
        assert batch.solutions is None


@pytest.mark.parametrize("side", [4, 6, 9, 16, 25])
@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    "write",
    [
        line,
        lambda b: line(b).lower(),
        grid,
        lambda b: grid(b, " ", "0"),
        lambda b: grid(b, ",", ""),
    ],
)
def test_the_size_comes_from_the_boards(read, side, count, write):
    boards = [puzzle(side, seed, kept=0.7) for seed in range(count)]
    batch = read("\n".join(map(write, boards)))
    assert (batch.problem.values, batch.boards.tolist()) == (side, boards)


@pytest.mark.parametrize("box", [3, 4, 5])
def test_instance_files(read, box):
    board = puzzle(box * box)
    assert read(f"{box}\n1\n" + grid(board, "\t", "-1", after="\t")).boards.tolist() == [board]


@pytest.mark.parametrize("empty", [0, 4, 8])
def test_a_pasted_grid_keeps_an_empty_row_and_column(read, empty):
    board = np.reshape(BOARDS[0], (9, 9))
    board[empty] = board[:, empty] = 0
    assert (read(grid(board.ravel().tolist(), "\t", "")).boards == board.ravel()).all()


EIGHT_ROWS = "".join(grid(BOARDS[0]).splitlines(keepends=True)[:8])
FAULTS = [
    (f"{A[:80]}\n{B}\n{C}", "line 1: .* 80 cells, expected 81"),
    (f"{A[:80]}", "line 1: .* 80 cells, expected 81"),
    (f"{A}\n\n{B}5\n{C}", "line 3: .* 82 cells"),
    (f"{A[:80]},{SA}", "line 1: .* 80 cells"),
    (f"{SA},{A[:80]}\n{SB},{B}", "line 1: .* 80 cells"),
    (f"0000000000000001,{A[:80]}", "line 1: .* 80 cells"),
    (f"{A[:40]} {A[40:]}\n{B}\n{C}", "line 1: .* 40 cells"),
    (f"12345\n{B}", "line 1: .* 5 cells"),
    (f"4.3E+78\n{B}", "line 1: .*4.3E\\+78: a spreadsheet"),
    ("puzzle,solution\n4.3E+78,8.6E+80", "line 2: .*4.3E\\+78: a spreadsheet"),
    (f"1;4,3E+78;{SA}\n2;{B};{SB}", "line 1: .*spreadsheet"),
    (f"{'3' + '0' * 77}\n{B}", "line 1: .*leading zeros"),
    (f"{A.replace('.', 'x', 1)}\n{B}", "line 1: .*'x' in cell"),
    (f"{A.replace('.', 'o')}\n{B}", "line 1: .*'o' in cell"),
    (f"{'z' * 81}\n{B}", "line 1: .*'z' in cell 1;"),
    (f"{A}\n{B[:5]}A{B[6:]}", "line 2: .*'A' in cell 6"),
    (f"{A}\nhello\n{B}", "line 2: .*'hello'"),
    (f"{A}\n#NUM!\n{B}", "line 2: .*#NUM"),
    (f"puzzle\nN/A\n{B}", "line 2: .*N/A"),
    (f"puzzle,solution\n,{SA}\n{B},{SB}", "line 2: the puzzle is missing"),
    (f"1,,easy\n2,{B},hard", "line 1: the puzzle is missing"),
    (f"puzzle,regions\n{A},{SA}", "line 2: .*--regions"),
    (f"{A},{B}", "line 1: columns 1 and 2"),
    (f"{A}\n{A} {B}\n{C}\n{C}", "line .: .*(two puzzles|columns 1 and 2)"),
    (f'puzzle,note\n{A},"open\n{B},x\n{C},close"', "line 2: a quote"),
    (f"{A},{SA}\n{B},{SB[:80]}\n{C},{SC}", "line 2: the solution .* 80 cells"),
    (f"{A},{SA}\n{B},{SA}", "line 2: the solution differs"),
    (grid(BOARDS[1]) + EIGHT_ROWS, "line 10: .* 8 of its 9 rows"),
    (EIGHT_ROWS + "\n" + grid(BOARDS[1]) + "1........\n", "line 1: .* 8 of its 9 rows"),
    (EIGHT_ROWS + "Grid 2\n" + grid(BOARDS[1]), "line 1: .* 8 of its 9 rows"),
    ("3020600\n" + EIGHT_ROWS, "line 1: .* 7 cells, expected 9 .*leading zeros"),
    (EIGHT_ROWS + "..x......", "line 9: column 3 has 'x'"),
    (grid(BOARDS[0]) + B, "line 10: .* 81 cells, expected 9"),
    ("NaN" + grid([0, *BOARDS[0][1:]], ",", ""), "line 1: column 1 has 'NaN'"),
    (",,,,,,,,\n" + grid([*SOLVED[0][:71], *[0] * 10], ",", ""), "line 1: cannot tell whether"),
    (grid([v * (i % 9 > 0) for i, v in enumerate(SOLVED[0])], ",", "", after=","), "which 9 of 10"),
    (line(puzzle(16)).replace("1", "0"), "line 1: .*both . and 0"),
    (f'[\n{{"puzzle": "{A}"}},\n{{"puzzle": "{B[1:]}"}}]', "line 3: .* 80 cells"),
    (f'[\n{{"puzzle": "{A}"}},\n{{"puzzle":', "line 3: the file ends"),
    (f'{{"puzzle": "{A}"}}\n{{oops}}', "line 2: not valid JSON"),
    ("", "has no puzzles"),
    ("puzzle,solution\n", "line 1: expected a puzzle"),
    (A.encode("utf-16"), "UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=range(len(FAULTS)))
def test_a_fault_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=f"puzzles.txt.*{message}"):
        read(text)


def test_solutions_may_be_missing_or_left_unread(read):
    assert read(f"{A},{SA}\n{B},\n").solutions.tolist() == [SOLVED[0], [0] * 81]
    assert read(f"{A},{SA}\n{B},oops\n", solutions=False).solutions is None


def test_sixteen_cells_a_line(read):
    assert read("\n".join(map(line, FOURS))).boards.tolist() == FOURS
    sparse = [value * (value <= 4) for value in solved(16)]
    with pytest.raises(InputError, match="--problem=sudoku4 or --problem=sudoku16"):
        read(grid(sparse))
    assert read(grid(sparse), "sudoku4").boards.tolist() == rows(sparse)
    assert read(grid(sparse), "sudoku16").boards.tolist() == [sparse]


def test_a_named_problem_is_held_to(read):
    with pytest.raises(InputError, match="81 cells, expected 256"):
        read(A, "sudoku16")
    path = all_different(3, 2, [(0, 1), (1, 2)])
    assert read("puzzle\n1..\n..2\n", path).boards.tolist() == [[1, 0, 0], [0, 0, 2]]


def test_long_files_stream_with_their_line_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 2000)
    path = tmp_path / "long.csv"
    path.write_text("id,puzzle\n" + f"1,{A}\n#2,{C}\n3, {B}\n" * 100 + "4,short\n")
    batches, lines = read_puzzles(path), []
    with pytest.raises(InputError, match="line 302"):
        for batch in batches:
            assert len(batch.boards) < 30
            lines += batch.lines.tolist()
            assert batch.boards.tolist() == [BOARDS[n % 3 == 1] for n in batch.lines.tolist()]
    assert len(lines) > 170
    assert lines == [n for n in range(2, lines[-1] + 1) if n % 3]


def test_text_is_told_from_a_missing_file():
    assert read_all(A).boards.tolist() == BOARDS[:1]
    assert read_all(line(puzzle(25))).boards.tolist() == [puzzle(25)]
    with pytest.raises(InputError, match="80 cells"):
        read_all(A[:80])
    for name in ("puzzles", "20240101120000.csv", "data/17.txt"):
        with pytest.raises(InputError, match=f"cannot read {name}"):
            read_all(name)


def outcome(text):
    try:
        batch = read_all(text)
    except InputError as error:
        return str(error)
    return [None if part is None else part.tolist() for part in batch[1:4]]


@st.composite
def damaged(draw):
    forms = [text for text in (WITH_SOLUTIONS | WITHOUT).values() if isinstance(text, str)]
    text = draw(st.sampled_from(forms))
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(text)))
        insert = draw(st.text(',;\t "\n#.05xé|[{-', max_size=2))
        text = text[:at] + insert + text[at + draw(st.integers(0, 2)) :]
    return text + "\n"


@pytest.mark.slow
@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(damaged())
def test_damage_never_crashes_and_the_fast_path_changes_nothing(text):
    fast, read_fast = outcome(text), uniform.read

    def read_nothing(chunk, *args):
        return read_fast(chunk, *args)[0].take(slice(0)), list(chunk.lines())

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(uniform, "read", read_nothing)
        assert outcome(text) == fast


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["{p}", "{z},{s}", "{s};{p}", "{i},{p},easy", "a{i} {z} 7.2"]),
    st.integers(0, 2),
    st.integers(0, 80),
    st.integers(0, 60),
    st.sampled_from(["", "x", " ", "11", "é"]),
)
def test_a_damaged_puzzle_is_never_dropped(template, row, start, length, insert):
    original = line(BOARDS[row], "0" if "{z}" in template else ".")
    broken = original[:start] + insert + original[start + length :]
    result = outcome(each(template).replace(original, broken))
    if isinstance(result, str):
        assert f"line {row + 1}:" in result
    else:
        assert re.fullmatch("[.0-9]{81}", broken.replace(" ", "")) and result[1] == [1, 2, 3]


def test_graphs(read, tmp_path):
    text = "c a path\np edge 3 4\ne 1 2\ne 2 1\ne 2 3\ne 3 2\n"
    batch = read(text, colours=2)
    assert (batch.problem.groups.tolist(), batch.boards.tolist()) == ([[0, 1], [1, 2]], [[0, 0, 0]])
    noted = read("c colours 2\nc clues 2..\nc solution 212\n" + text, "colouring")
    assert (noted.boards.tolist(), noted.solutions.tolist()) == ([[2, 0, 0]], [[2, 1, 2]])
    (tmp_path / "path.col").write_text(text)
    assert read("1..\n", str(tmp_path / "path.col"), colours=2).boards.tolist() == [[1, 0, 0]]
    with pytest.raises(InputError, match="--colours"):
        read(text)
    for body, message in [
        ("p edge 3 1\ne 1 4", "line 2: .*from 1 to 3"),
        ("p edge 3 3\ne 1 2", "line 1: 3 edges are announced"),
        ("p edge 3 1\ne 1", "line 2: expected `e U V`"),
        ("p edge 99999999 0", "line 1: .*10,000 nodes"),
    ]:
        with pytest.raises(InputError, match=message):
            read(body, colours=3)


def test_region_maps(tmp_path):
    expected = [[0, 1, 2, 5], [3, 6, 7, 11], [4, 8, 9, 12], [10, 13, 14, 15]]
    path = tmp_path / "regions.csv"
    path.write_text("# a map\n0,0,0,1\n2,0,1,1\n2,2,3,1\n2,3,3,3\n")
    for regions in (path, str(path), "AAAB CABB CCDB CDDD", "AAABCABBCCDBCDDD"):
        assert chosen_problem(None, regions).groups[8:].tolist() == expected
    with pytest.raises(InputError, match="region 'A' has 5 cells"):
        chosen_problem("jigsaw", "AAAACABBCCDBCDDD")
    with pytest.raises(InputError, match="no other --problem"):
        chosen_problem("latin", path)
