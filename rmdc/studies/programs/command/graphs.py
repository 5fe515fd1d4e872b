"""The actions of `rmdc graph` on one program."""

import dataclasses
import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from rmdc import storage
from rmdc.cli.output import open_output
from rmdc.data_gen.programs import extraction, files
from rmdc.data_gen.programs.extraction import Skipped
from rmdc.data_gen.programs.graph import MOST_NODES, MOTIFS, Graph
from rmdc.errors import InputError
from rmdc.evidence.tables import printable
from rmdc.studies.programs import fitting, interpreter, laws, picture
from rmdc.studies.programs.interpreter import json_values

_log = logging.getLogger(__name__)


def check(options: flags.FlagValues, path: str) -> int:
    with open_output(options.output) as stream:
        graphs, unlawful = _read(path), 0
        for number, graph in enumerate(graphs, start=1):
            broken = laws.broken_laws(graph)
            unlawful += bool(broken)
            for law in broken:
                what = _title(graph) or f"graph {number}"
                stream.write(f"{what} breaks law {law}: {laws.LAWS[law]}\n".encode())
        stream.write(f"lawful: {len(graphs) - unlawful:,} of {len(graphs):,}\n".encode())
    return int(unlawful > 0)


def show(options: flags.FlagValues, path: str) -> int:
    with open_output(options.output) as stream:
        format = _format(options, "text", stream.isatty())
        stream.write(_rendered(_chosen(_read(path), options.name, path), format))
    return 0


def intent(options: flags.FlagValues, *words: str) -> int:
    from rmdc.studies.programs.endpoint import Endpoint
    from rmdc.studies.programs.intent import bill_for

    if not (options.endpoint and options.model):
        raise InputError("graph intent needs --endpoint and --model; there is no default host")
    key = os.environ.get(options.key_variable, "").strip()
    if options["key_variable"].present and not key:  # Not quoted: it may be the key itself.
        raise InputError("the environment variable that --key_variable names is not set")
    endpoint = Endpoint(options.endpoint, options.model, key, options.timeout)
    text = files.read_text("-") if words == ("-",) else " ".join(words)
    if not text.strip():
        raise InputError("the intent is empty")
    with open_output(options.output) as stream:
        stream.write(files.to_line(bill_for(text, endpoint, options.max_nodes)))
    return 0


def route(options: flags.FlagValues, *words: str) -> int:
    if not options.workdir:
        raise InputError("graph route needs --workdir, a finished run of configs/programs.py")
    first = words[0].lower().lstrip("[\"' ")
    is_typed = re.split(r"[\s,;|\"'\]]", first)[0] in map(str.lower, MOTIFS)
    if is_typed or len(words) > 1:
        (bill,) = files.parse(" ".join(words), "the bill of materials")
    else:
        bill = _chosen(_read(words[0]), options.name, words[0])
    with open_output(options.output) as stream:
        format = _format(options, "json", stream.isatty())
        from rmdc.studies.programs import router

        weights = storage.at(options.workdir)
        drawn = router.route(weights, bill.motifs, options.samples, options.seed)
        stream.write(_rendered(_best(bill, drawn), format))
    return 0


def _best(bill: Graph, drawn: Sequence[Graph]) -> Graph:
    """The model never sees the literals. They only rule out graphs that could not be run."""
    counts = Counter(graph.edges for graph in drawn)
    best = fitting.best_fitting(bill, Counter(edge[:3] for g in drawn for edge in g.edges))
    if not best:
        best = dataclasses.replace(bill, edges=counts.most_common(1)[0][0])
        if bill.operations:
            _log.warning("No graph of these nodes fits the interpreter's operations.")
    share = f"{counts[best.edges]} of {len(drawn)} samples ({len(counts)} distinct)"
    _log.info("The model drew this very graph in %s.", share)
    return best


def run(options: flags.FlagValues, path: str, *arguments: str) -> int:
    values = [json_values.parse(argument) for argument in arguments]
    with open_output(options.output) as stream:
        library = _read(path)
        graph = _chosen(library, options.name, path)
        try:
            value = interpreter.run(graph, values, options.steps, library).value
            text = json_values.dumps(value)
        except InputError as error:
            raise InputError(printable(f"cannot run {_title(graph) or path}: {error}")) from None
        stream.write(f"{text}\n".encode())
    return 0


def _read(path: str) -> list[Graph]:
    source = Path(path)
    if source.suffix.lower() not in extraction.SUFFIXES:
        return files.parse(files.read_text(path), "standard input" if path == "-" else path)
    source.stat()  # A missing file is an error here, not a skip.
    found = extraction.from_file(source, source, MOST_NODES)
    for skip in found:
        if isinstance(skip, Skipped):
            what = f"{skip.name or 'the whole file'}, {skip.reason} {skip.detail}".strip()
            _log.warning("%s", printable(f"{path}, line {skip.line}: skipped {what}"))
    if graphs := [graph for graph in found if isinstance(graph, Graph)]:
        return graphs
    raise InputError(f"no method in {path} gave a graph")


def _chosen(graphs: Sequence[Graph], name: str | None, path: str) -> Graph:
    matches = [g for g in graphs if name in (None, g.name, f"{g.file}:{g.line}")]
    matches = matches or [graph for graph in graphs if graph.name.endswith(f".{name}")]
    if len(matches) == 1:
        return matches[0]
    listed = matches or graphs
    names = ", ".join(map(_title, listed[:10])) + (", ..." if len(listed) > 10 else "")
    count = f"{len(matches):,} graphs" + (f" named {name!r}" if name else "")
    raise InputError(f"{path} has {count}; choose one with --name: {names}")


def _title(graph: Graph) -> str:
    return printable(graph.name + (f" ({graph.file}:{graph.line})" if graph.file else ""))


def _format(options: flags.FlagValues, default: str, is_terminal: bool) -> str:
    ending = Path(options.output or "").suffix.lower()
    by_ending = {".svg": "svg", ".png": "png", ".json": "json", ".jsonl": "json", ".txt": "text"}
    format = options.format or by_ending.get(ending, default)
    if format == "png" and is_terminal:
        raise InputError("name a file for the picture with --output")
    return format


def _rendered(graph: Graph, format: str) -> bytes:
    if format in ("json", "bill"):
        return files.to_line(graph if format == "json" else dataclasses.replace(graph, edges=()))
    return picture.as_text(graph).encode() if format == "text" else picture.as_image(graph, format)
