import dataclasses
import itertools
import json

import pytest

from rmdc.data_gen.programs import corpus, curriculum, files
from rmdc.errors import InputError
from rmdc.studies.programs import laws
from tests.data_gen.programs.samples import FIBONACCI, PYTHON, graph

# Small, so that many are duplicates.
GRAPHS = [
    dataclasses.replace(curriculum.generate(0, index, 16), file=f"{index % 60}.py", line=index)
    for index in range(900)
]


def written(path, graphs, splits):
    path.write_bytes(
        b"".join(files.to_line(g, split=s) for g, s in zip(graphs, splits, strict=True))
    )
    return str(path)


def test_splits_share_no_file_and_no_shape(tmp_path):
    loaded = corpus.load(written(tmp_path / "a.jsonl", GRAPHS, corpus.assign_splits(GRAPHS)))
    splits = loaded.train, loaded.validation, loaded.test
    shapes = [graph.shape for split in splits for graph in split]
    assert sorted(shapes) == sorted({graph.shape for graph in GRAPHS}) and len(shapes) < 600
    for one, other in itertools.combinations(splits, 2):
        assert not {graph.file for graph in one} & {graph.file for graph in other}
    assert [len(split) / len(shapes) for split in splits] == pytest.approx(
        [0.78, 0.07, 0.15], abs=0.04
    )

    turned = GRAPHS[::-1]
    again = corpus.load(written(tmp_path / "b.jsonl", turned, corpus.assign_splits(turned)))
    assert again.sha256 == loaded.sha256 != dataclasses.replace(loaded, test=loaded.test[1:]).sha256
    small = corpus.load(str(tmp_path / "a.jsonl"), max_nodes=12)
    assert small.test == tuple(graph for graph in loaded.test if len(graph) <= 12)


@pytest.mark.parametrize("seed", range(20))
def test_a_large_file_does_not_swallow_a_held_out_split(seed):
    sizes = [118, 40, 14, 14, 12, 10, 6, 4]
    owners = [f"{seed}/{file}.py" for file, size in enumerate(sizes) for _ in range(size)]
    distinct = {graph.shape: graph for graph in GRAPHS}.values()
    graphs = [dataclasses.replace(g, file=file) for file, g in zip(owners, distinct, strict=False)]
    splits = corpus.assign_splits(graphs)
    assert 0.1 < splits.count("test") / sum(sizes) <= 0.225
    assert 0 < splits.count("validation") / sum(sizes) <= 0.105


def test_three_files_give_three_splits_and_the_largest_trains():
    distinct = {graph.shape: graph for graph in GRAPHS}.values()
    owners = "a" * 30 + "b" * 31 + "c" * 32
    graphs = [dataclasses.replace(g, file=file) for file, g in zip(owners, distinct, strict=False)]
    splits = corpus.assign_splits(graphs)
    assert [splits.count(split) for split in corpus.SPLITS] == [32, 31, 30]


@pytest.mark.parametrize(
    ("second", "what"),
    [(dataclasses.replace(GRAPHS[0], file="other.py"), "graph"), (GRAPHS[60], "source file")],
)
def test_a_file_that_leaks_is_refused(tmp_path, second, what):
    path = written(tmp_path / "a.jsonl", [GRAPHS[0], second], ["train", "test"])
    with pytest.raises(InputError, match=f"line 2 is in test, but its {what} is in train"):
        corpus.load(path)


def test_the_standard_library_is_cached_and_a_damaged_cache_mended(tmp_path, monkeypatch):
    (tmp_path / "lib/test").mkdir(parents=True)
    (tmp_path / "lib/a.py").write_text(PYTHON)
    (tmp_path / "lib/test/b.py").write_text(FIBONACCI)
    monkeypatch.setattr(corpus.sysconfig, "get_path", lambda _: str(tmp_path / "lib"))
    monkeypatch.setattr(corpus.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")

    def load():
        return corpus._standard_library.__wrapped__(range(129))

    first = load()
    assert {graph.file for graph in first.train} == {"a.py"}
    (cached,) = tmp_path.glob("cache/*/*/*")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert load() == first
    (tmp_path / "lib/a.py").unlink()
    assert load() == first


def test_the_curriculum_is_fixed_and_lawful_at_every_size():
    drawn = [curriculum.generate(0, index) for index in range(800)]
    assert {len(graph) for graph in drawn} == set(range(5, 129))
    assert not any(map(laws.broken_laws, drawn[:200]))
    small, large = corpus.load("curriculum", 12), corpus.load("curriculum", 14)
    assert small.sha256.startswith("5b51ae0e")
    assert not {graph.shape for graph in small.train} & {graph.shape for graph in large.test}


def test_ambiguity_by_hand():
    wide, deep = graph("def f(): return [[], a]"), graph("def f(): return [[a]]")
    assert wide.motifs == deep.motifs and len(wide.edges) == 5
    # The 4 edges that both have score 8/9 on each; naming all 6 scores 10/11.
    found = corpus.ambiguity([wide, deep, graph(FIBONACCI)])
    assert found == pytest.approx((2 / 3, 2 / 3, (2 * 10 / 11 + 1) / 3))


@pytest.mark.parametrize(
    "text",
    [
        "Boundary Message State",
        "boundary,\r\n\r\nMESSAGE;\tstate,\n",
        '["Boundary", "Message", "State"]',
        '{\n "motifs": ["boundary", "Message", "State"]\n}',
    ],
)
def test_bills_as_people_write_them(text):
    assert [bill.motifs for bill in files.parse(text, "bill")] == [(0, 5, 4)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (dict(format_version=2), "has format 2"),
        (dict(motifs=["Boundary", "Stat"]), "'Stat' is not a motif"),
        (dict(motifs=["State"] * 2000), "2,000 motifs"),
        (dict(motifs="Boundary"), "must be a list"),
        (dict(edges=[[0, 24, "DATA", 0]]), "from 0 to 23"),
        (dict(edges=[[0, -1, "DATA", 0]]), "an edge is"),
        (dict(edges=[[0, 1, "NONE", 0]]), "an edge is"),
        (dict(literals=[1] * 24), "literals holds text, got 1"),
        (dict(literals=[]), "0 literals"),
        (dict(language="perl"), "not a valid language"),
        (dict(edge=[]), "no field 'edge'"),
    ],
)
def test_a_bad_graph_is_refused_with_its_line(change, message):
    good = files.to_line(graph(FIBONACCI)).decode()
    with pytest.raises(InputError, match=f"file, line 3.*{message}"):
        files.parse(f"{good}\n{json.dumps(json.loads(good) | change)}", "file")
