import os
import sysconfig
from pathlib import Path

import pytest

from rmdc.data_gen.programs import extraction, files, tree
from rmdc.data_gen.programs.graph import DATA, EXECUTION, MOTIFS, Graph
from rmdc.studies.programs import laws
from tests.data_gen.programs.samples import FIBONACCI, PYTHON, graph, graphs

UNUSUAL_PYTHON = """
async def f(a, /, *b, c: int = 1, **d):
    x: int
    a
    @d
    def g(): ...
    class A(B): y = 1
    try: import a.b as c
    except: raise
    finally: del a, b
    async with a as b, c: yield
    match a:
        case [1, *_] if b: pass
        case _: await b"x" b"y"
"""
UNUSUAL_RUBY = """
module M
  def self.f(a, b = 1, *c, d:, **e, &g)
    @a
    begin; a; rescue; ensure; end
    begin; end while a
    (a; b)
    ()
    case; when a; else; end
    case a; in [x] then 1; end
    if a; elsif b; end
    for i in 1.. do next end
    def g; end
    ->(x) { x }.(%w[a b], /a#{b}/, k: :v) { |x; y| }
  rescue A => e
    retry
  end
end
"""


def test_a_small_function_in_full():
    found = graph("def f(n):\n    'Text.'\n    n += 1\n    if n: return 2.5")
    assert " ".join(MOTIFS[motif] for motif in found.motifs) == (
        "Boundary Message State State State State Condition State Sequence Message State"
    )
    assert found.literals == ("f", None, "n", "+=", "n", "1", None, "n", None, None, "2.5")
    by_kind = {kind: [e[:2] for e in found.edges if e.kind == kind] for kind in (EXECUTION, DATA)}
    assert by_kind[EXECUTION] == [(0, 1), (1, 3), (3, 6), (8, 9)]
    assert by_kind[DATA] == [(2, 1), (4, 3), (5, 3), (7, 6), (8, 6), (10, 9)]


def test_both_languages_give_fibonacci_one_shape():
    ruby = "def fib(n)\n  return n if n < 2\n  return fib(n - 1) + fib(n - 2)\nend"
    assert graph(ruby, "ruby").shape == graph(FIBONACCI).shape


def test_every_graph_is_lawful_and_survives_a_file():
    library = Path(sysconfig.get_path("stdlib"))
    found = [*graphs(PYTHON), *graphs(UNUSUAL_PYTHON), *graphs(UNUSUAL_RUBY, "ruby")]
    assert [item.name for item in found[-4:]] == ["f", "f.g", "M.f", "M.f.g"]
    for name in ("argparse.py", "asyncio/tasks.py", "dataclasses.py"):
        found += extraction.from_file(library / name, library, max_nodes=1024)
    real = [item for item in found if isinstance(item, Graph)]
    assert len(real) > 200 and real[:20] == found[:20]
    for item in real:
        assert not laws.broken_laws(item)
        assert tree.to_graph(tree.from_graph(item)).shape == item.shape
    assert files.parse(b"".join(map(files.to_line, real)).decode(), "file") == real


@pytest.mark.parametrize(
    ("name", "content", "reason", "line"),
    [
        ("a.py", b"def f(): pass\ndef g(:\n  pass", "syntax error", 2),
        ("a.py", b"def f():\nreturn 1", "syntax error", 1),
        ("a.py", b"def f(): return '\\N{no such name}'", "syntax error", 1),
        ("a.rb", b"def f; end\ndef g; (]; end", "syntax error", 2),
        ("a.py", b"\ndef f(): print 'a'", "unsupported", 2),
        ("a.rb", b"def f\n  <<~A\n  a\n  A\nend", "unsupported", 1),
        ("a.py", b"def f(): return " + b"(" * 5000 + b"1" + b")" * 5000, "too deep", 1),
        ("a.rb", b"def f; 1" + b" + 1" * 5000 + b"; end", "too deep", 1),
        ("a.py", b"def f(): return 1" + b" & 1" * 5000, "too large", 1),
        ("a.py", b"def f():\n if a: b\n" + b" elif a: b\n" * 2000, "too large", 1),
        ("a.py", b"#" * (extraction.LARGEST_FILE + 1), "too large", 1),
        ("a.py", b"def f(): return '\xe9'", "unreadable", 1),
        ("a.py", b"# coding: hex\n", "unreadable", 1),
        ("a.rb", b"\xff\xfe", "unreadable", 1),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_is_skipped_is_named(tmp_path, name, content, reason, line):
    (tmp_path / name).write_bytes(content)
    (skip,) = extraction.from_file(tmp_path / name, tmp_path)
    assert (skip.file, skip.reason, skip.line) == (name, reason, line)


@pytest.mark.parametrize(
    ("tripping", "tidy"),
    [("xs[i +\n1]", "xs[i + 1]"), ("(xs.\n  pop)(i)", "xs.pop(i)"), ("(i *  # Why.\n2)", "i * 2")],
)
def test_valid_python_that_tree_sitter_rejects_loses_nothing(tripping, tidy):
    source = (
        "class A:\n    @d\n    def pick(xs, i):\n        if xs:\n            return {}\n"
        "    def other(x):\n        def inner(): return 0x10\n"
        "        if x: pass\n        else:\n            if inner(): pass\n"
        "def twice(n):\n    return n * 2\n"
    )
    found, expected = graphs(source.format(tripping)), graphs(source.format(tidy))
    assert [each.line for each in found] == [3, 7, 8, 12]
    assert [(g.name, g.shape, g.literals) for g in found] == [
        (g.name, g.shape, g.literals) for g in expected
    ]


def test_a_function_that_tree_sitter_never_accepts_is_lost_alone_and_the_parser_blamed():
    skip, kept = extraction.from_source(
        "def f(x):\n    return x[*(a or b)], *-x\ndef g(): 1", "python"
    )
    assert (skip.name, skip.reason, kept.name) == ("f", "parser fault", "g")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff\ndef f():\r\n\treturn '''é\r\n'''\r\n".encode(),
        "# coding: latin-1\ndef f():\n  return ( # Why.\n 'é\\n')".encode("latin-1"),
    ],
)
def test_files_are_read_as_python_reads_them(tmp_path, content):
    (tmp_path / "a.py").write_bytes(content)
    (found,) = extraction.from_file(tmp_path / "a.py", tmp_path)
    assert (found.line, found.literals) == (2, ("f", None, None, "é\n"))


def test_a_walk_keeps_out_of_loops_pipes_and_hidden_folders(tmp_path):
    for folder in (".venv", "build", "src"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "A.PY").write_text(FIBONACCI)
    (tmp_path / "src/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.rb")
    pipe, source = extraction.source_files(tmp_path, without=["build"])
    assert extraction.from_file(source, tmp_path)[0].file == "src/A.PY"
    assert extraction.from_file(pipe, tmp_path)[0].reason == "unreadable"
