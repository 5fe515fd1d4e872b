"""Corpora of graphs, split by file, in which no shape of graph occurs twice."""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import os
import platform
import sys
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs

from rmdc import extras
from rmdc.data_gen import SPLITS
from rmdc.data_gen.programs import curriculum, extraction, files
from rmdc.data_gen.programs.graph import Graph
from rmdc.errors import InputError
from rmdc.evidence.hashes import file_sha256, json_sha256

DUPLICATE = "duplicate"
CURRICULUM_DRAWS = 6000
# Of the standard library's graphs of up to 32 nodes, these leave over 512 to test on.
_TEST, _VALIDATION = 0.15, 0.07
HELD_OUT_SHARES = {"test": _TEST, "validation": _VALIDATION}
SHARE_TOLERANCE = 1.5  # A held-out split may be this many times its share, or this much smaller.
# Not every installation has the tests, and what is installed beside the library is not part of it.
_NOT_LIBRARY = ("test", "tests", "idle_test", "site-packages", "dist-packages")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Each split is in a fixed random order, so its first graphs are a fair sample."""

    name: str
    train: tuple[Graph, ...]
    validation: tuple[Graph, ...]
    test: tuple[Graph, ...]

    @functools.cached_property
    def sha256(self) -> str:
        """Covers what a model sees: the motifs and edges, in order, of each split."""
        return json_sha256(
            {name: [graph.shape for graph in getattr(self, name)] for name in SPLITS}
        )


class Ambiguity(NamedTuple):
    """`shared` is the share of graphs whose bill of materials also belongs to another shape. The
    others are the best mean scores of any function from bills to edges, on these very graphs.
    """

    shared: float
    exact_match: float
    typed_f1: float


def load(name: str = "python", max_nodes: int = 32, min_nodes: int = 4) -> Corpus:
    """`name` is "python" (its standard library), "curriculum", or an extracted file's path."""
    sizes = range(min_nodes, max_nodes + 1)
    if name == "curriculum":
        return _curriculum(sizes)
    if name == "python":
        return _standard_library(sizes)
    if not Path(name).is_file():
        raise InputError(
            f"no corpus {name!r}: use python, curriculum, or a file from `rmdc graph extract`"
        )
    return _parse(files.read_text(name), Path(name), sizes)


def assign_splits(graphs: Sequence[Graph]) -> list[str]:
    """A split for one graph of each shape, and DUPLICATE for the others.

    The one is chosen at random, so that no split collects the common shapes. A source file goes
    whole to one split.
    """
    order = sorted(range(len(graphs)), key=lambda number: _lot(graphs[number]))
    kept = set({graphs[number].shape: number for number in order}.values())
    split_of = _split_files(Counter(graphs[number].file for number in kept))
    return [split_of[g.file] if number in kept else DUPLICATE for number, g in enumerate(graphs)]


def _split_files(sizes: Counter[str]) -> dict[str, str]:
    """Files fill the held-out splits in a random order, but one that is far too large trains."""
    first, *others = sorted(sizes, key=_lot) or [""]
    split_of = dict.fromkeys([first, *others], "train")
    for split, share in HELD_OUT_SHARES.items():
        wanted, filled = share * sizes.total(), 0
        for file in others:
            fits = filled < wanted and filled + sizes[file] <= SHARE_TOLERANCE * wanted
            if fits and split_of[file] == "train":
                split_of[file] = split
                filled += sizes[file]
        training = [file for file in split_of if split_of[file] == "train"]
        if not filled and len(training) > 1:
            split_of[min(training, key=sizes.__getitem__)] = split
    return split_of


def ambiguity(graphs: Iterable[Graph]) -> Ambiguity:
    """Measures how far bills of materials leave their graphs open. Each graph must be a tree."""
    by_bill = defaultdict(list)
    for graph in graphs:
        by_bill[graph.motifs].append(graph)
    count = shared = exact = 0
    f1 = 0.0
    for bill, group in by_bill.items():
        shapes = Counter(graph.shape for graph in group)
        count += len(group)
        shared += len(group) * (len(shapes) > 1)
        exact += max(shapes.values())
        # Among answers of one size, the commonest edges are best. Try every size.
        uses = Counter(edge[:3] for graph in group for edge in graph.edges)
        hits, best = 0, 0.0
        for size, (_, used) in enumerate(uses.most_common(), start=1):
            hits += used
            best = max(best, 2 * hits / (size + len(bill) - 1))
        f1 += best
    return Ambiguity(shared / count, exact / count, f1 / count)


def _lot(value: Graph | str) -> bytes:
    key = f"{value.file}:{value.line}" if isinstance(value, Graph) else value
    return hashlib.sha256(ascii(key).encode()).digest()


def _corpus(name: str, labelled: Iterable[tuple[Any, Graph]]) -> Corpus:
    # A second lot: the first favoured the graphs that it kept.
    in_order = sorted(labelled, key=lambda pair: _lot(pair[1])[::-1])
    return Corpus(name, *(tuple(g for label, g in in_order if label == split) for split in SPLITS))


def _parse(text: str, path: Path, sizes: range) -> Corpus:
    labelled = []
    first_use: dict[Any, tuple[str, str]] = {}
    for place, document in files.documents(text, path):
        split, motifs = document.get("split"), document.get("motifs")
        if split not in (*SPLITS, DUPLICATE):
            raise InputError(f"{place}: the split is {split!r:.60}, not one of {', '.join(SPLITS)}")
        if split == DUPLICATE or (isinstance(motifs, list) and len(motifs) not in sizes):
            continue
        graph = files.from_document(document, place)
        for what, key in (("graph", graph.shape), ("source file", graph.file or place)):
            other, other_place = first_use.setdefault(key, (split, place))
            if other != split:
                raise InputError(
                    f"{place} is in {split}, but its {what} is in {other}: {other_place}"
                )
        labelled.append((split, graph))
    return _corpus(path.stem, labelled)


@functools.lru_cache(maxsize=2)
def _curriculum(sizes: range) -> Corpus:
    drawn = (curriculum.generate(0, index, sizes.stop - 1) for index in range(CURRICULUM_DRAWS))
    distinct = {graph.shape: graph for graph in drawn if len(graph) in sizes}

    def split(shape: Any) -> str:  # By shape alone, so it is the same at every size limit.
        lot = int(json_sha256(shape)[:8], 16) / 16**8
        return "test" if lot < _TEST else "validation" if lot < _TEST + _VALIDATION else "train"

    return _corpus("curriculum", ((split(shape), graph) for shape, graph in distinct.items()))


@functools.lru_cache(maxsize=2)
def _standard_library(sizes: range) -> Corpus:
    extras.require("tree_sitter_python", "programs")
    root = Path(sysconfig.get_path("stdlib"))
    makers = ("corpus", "extraction", "files", "python_rules", "syntax", "tree")
    code = [file_sha256(Path(__file__).with_name(f"{module}.py")) for module in makers]
    key = json_sha256([sys.version, str(root), metadata.version("tree-sitter-python"), code])
    folder = platformdirs.user_cache_path("rmdc") / "programs" / key[:16]
    path = folder / f"python-{platform.python_version()}.jsonl"
    with contextlib.suppress(OSError, InputError):  # Absent or damaged: extract it again.
        return _parse(files.read_text(path), path, sizes)

    _log.info("Extracting graphs from %s", root)
    sources = extraction.source_files(root, _NOT_LIBRARY)
    found = (item for source in sources for item in extraction.from_file(source, root))
    graphs = [item for item in found if isinstance(item, Graph)]
    labelled = [
        pair for pair in zip(assign_splits(graphs), graphs, strict=True) if pair[0] in SPLITS
    ]
    partial = path.with_suffix(f".{os.getpid()}.partial")  # Runs may start side by side.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(b"".join(files.to_line(g, split=split) for split, g in labelled))
        partial.replace(path)
    except OSError as error:
        _log.warning("Could not keep the graphs in %s: %s", folder, error.strerror)
    return _corpus(path.stem, (pair for pair in labelled if len(pair[1]) in sizes))
