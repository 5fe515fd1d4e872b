"""The actions of `rmdc graph` that make or describe many graphs."""

import json
import logging
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from absl import flags

from rmdc.cli.output import open_if_given, open_output
from rmdc.data_gen import SPLITS
from rmdc.data_gen.programs import corpus, curriculum, extraction, files
from rmdc.data_gen.programs.extraction import Skipped
from rmdc.data_gen.programs.graph import Graph
from rmdc.errors import InputError
from rmdc.evidence.documents import to_json
from rmdc.evidence.tables import printable
from rmdc.progress import progress
from rmdc.studies.programs import arrays, scoring

_NAMED = 20  # Skips of each reason that standard error names.
_log = logging.getLogger(__name__)


def extract(options: flags.FlagValues, folder: str) -> int:
    root = Path(folder).expanduser()
    every_source = extraction.source_files(root, options.exclude)
    sources = [
        path
        for path in every_source
        if options.language in (None, extraction.SUFFIXES[path.suffix.lower()])
    ]
    if not sources:
        raise InputError(f"{folder} has no {options.language or 'Python or Ruby'} files")
    if options.skipped and Path(options.skipped).resolve() == Path(options.output or "-").resolve():
        raise InputError("--skipped and --output need a file each")
    found: list[Graph | Skipped] = []
    with (
        open_output(options.output, every_source) as stream,
        open_if_given(options.skipped, every_source) as listing,
    ):
        with progress("extracting", len(sources)) as advance:
            for source in sources:
                found += extraction.from_file(source, root, options.max_nodes)
                advance(1)
        graphs = [item for item in found if isinstance(item, Graph)]
        skipped = [item for item in found if isinstance(item, Skipped)]
        _report(skipped)
        if not graphs:
            raise InputError(f"no method in {folder} gave a graph")
        splits = corpus.assign_splits(graphs)
        stream.writelines(files.to_line(g, split=s) for g, s in zip(graphs, splits, strict=True))
        if listing:
            listing.writelines(json.dumps(skip._asdict()).encode() + b"\n" for skip in skipped)
    counts = Counter(splits)
    parts = ", ".join(f"{counts[split]:,} {split}" for split in (*SPLITS, corpus.DUPLICATE))
    _log.info("%s", f"Files: {len(sources):,}. Graphs: {len(graphs):,} ({parts}).")
    kept = len(graphs) - counts[corpus.DUPLICATE]
    for split, wanted in corpus.HELD_OUT_SHARES.items():
        share = counts[split] / kept
        if not wanted / corpus.SHARE_TOLERANCE <= share <= wanted * corpus.SHARE_TOLERANCE:
            _log.warning(
                "%s",
                f"The {split} split has {share:.0%} of the graphs in place of {wanted:.0%}, "
                "because a source file is never divided. More files would even that out.",
            )
    return 0


def _report(skipped: Sequence[Skipped]) -> None:
    by_reason = defaultdict(list)
    for skip in skipped:
        by_reason[skip.reason].append(skip)
    for reason, group in by_reason.items():
        _log.info("%s", f"Skipped, {reason}: {len(group):,}")
        for skip in group[:_NAMED]:
            detail = f" ({skip.detail})" if skip.detail else ""
            what = f"{skip.file}:{skip.line} {skip.name or 'the whole file'}{detail}"
            _log.info("  %s", printable(what))
        if len(group) > _NAMED:
            _log.info("%s", f"  and {len(group) - _NAMED:,} more; --skipped=FILE lists all")


def generate(options: flags.FlagValues) -> int:
    with open_output(options.output) as stream:
        for index in range(options.count):
            stream.write(files.to_line(curriculum.generate(options.seed, index, options.max_nodes)))
    return 0


def stats(options: flags.FlagValues, name: str) -> int:
    with open_output(options.output) as stream:
        loaded = corpus.load(name, options.max_nodes)
        splits = {split: getattr(loaded, split) for split in SPLITS}
        splits["all"] = sum(splits.values(), ())
        document = {
            "format_version": files.FORMAT_VERSION,
            "corpus": loaded.name,
            "max_nodes": options.max_nodes,
            "sha256": loaded.sha256,
            **{split: _summary(graphs) for split, graphs in splits.items()},
        }
        stream.write(to_json(document))
    return 0


def _summary(graphs: Sequence[Graph]) -> dict[str, Any]:
    if not graphs:
        return {"graphs": 0}
    ambiguity = corpus.ambiguity(graphs)
    return {
        "graphs": len(graphs),
        "files": len({graph.file for graph in graphs} - {""}),
        "median_nodes": statistics.median(map(len, graphs)),
        "typed_f1_previous_node": round(statistics.fmean(map(_previous_node_f1, graphs)), 4),
        "share_a_bill": round(ambiguity.shared, 4),
        "exact_match_ceiling": round(ambiguity.exact_match, 4),
        "typed_f1_ceiling": round(ambiguity.typed_f1, 4),
    }


def _previous_node_f1(graph: Graph) -> float:
    motifs, edges, _ = arrays.to_arrays([graph], len(graph))
    return float(scoring.typed_f1(arrays.previous_node(motifs), edges)[0])
