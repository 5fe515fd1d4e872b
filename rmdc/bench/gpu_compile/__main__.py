"""Compiles the verifier, and each config's training step and decoder, for an H100 and an A100.

Usage: python -m rmdc.bench.gpu_compile [verifier] [solve] [CONFIG[:VARIANT] ...]

By default it takes the verifier, the decoder of `rmdc solve` and every shipped config. The exit
code is 1 if a program does not compile, or holds a call that only a CPU can run. `make gpu-compile`
installs what this needs.
"""

import functools
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from absl import app, flags

from rmdc import storage
from rmdc.bench.gpu_compile import compiler, programs
from rmdc.bench.gpu_compile.programs import Program
from rmdc.errors import InputError
from rmdc.evidence import documents, provenance
from rmdc.kernels import devices
from rmdc.training import config as configs

FORMAT_VERSION = 1
OTHER_SUBJECTS = {"verifier": programs.of_verifier, "solve": programs.of_solving}


def rows(
    with_compiler: compiler.Compiler, find: Callable[[], list[Program]]
) -> Iterator[dict[str, Any]]:
    """Yields the figures of each program that `find` gives for each GPU, or else its fault."""
    found: list[Program] = []
    is_stale = True
    for gpu in (compiler.H100, compiler.A100):
        about = {"program": "", "gpu": gpu.name}
        with devices.tracing_for(gpu.target):
            try:
                found, is_stale = find() if is_stale else found, False
            except InputError as error:
                yield about | {"fault": str(error)}
                return
            for program in found:
                try:
                    figures = with_compiler.figures(program, gpu)
                except (InputError, RuntimeError) as error:
                    figures = {"fault": str(error).splitlines()[0]}
                # Without Pallas the two GPUs have the same programs, which are traced once.
                is_stale |= "fault" in figures or figures["pallas"]["kernels"] > 0
                yield about | {"program": program.name} | figures


def line(subject: str, row: dict[str, Any]) -> str:
    """Describes one program."""
    start = f"{row['gpu']} {subject} {row['program']}"
    if "fault" in row:
        return f"FAILED {start}: {row['fault']}"
    return (
        f"ok     {start}: {row['memory'] / 2**20:,.0f} MiB, {row['kernels']} kernels, up to "
        f"{row['registers']} registers, {row['spilled_bytes']:,} bytes spilled"
        + ", with cuBLAS for every product"
        * row.get("cublas_only", False)
    )


def record(path: Path, subject: str, figures: dict[str, Any]) -> None:
    """Puts one subject's figures in a JSON file, and keeps those of the others."""
    earlier = documents.read_versioned(path, FORMAT_VERSION)["subjects"] if path.exists() else {}
    content = {"format_version": FORMAT_VERSION, "subjects": earlier | {subject: figures}}
    storage.write(path, documents.to_json(content))


def main(argv: list[str]) -> int:
    folder = Path(flags.FLAGS.cache).resolve()
    with_compiler, has_failed = compiler.Compiler(folder), False

    def finder(name: str) -> Callable[[], list[Program]]:
        if name in OTHER_SUBJECTS:
            return OTHER_SUBJECTS[name]
        return functools.partial(programs.of, programs.with_little_data(configs.load(name), folder))

    subjects = {name: finder(name) for name in argv[1:] or [*OTHER_SUBJECTS, *programs.shipped()]}
    output = Path(flags.FLAGS.output) if flags.FLAGS.output else None
    if output and not argv[1:]:
        output.unlink(missing_ok=True)  # It may hold configs that no longer exist.
    for subject, find in subjects.items():
        found = []
        for row in rows(with_compiler, find):
            print(line(subject, row), flush=True)
            found.append(row)
        has_failed |= any("fault" in row for row in found)
        if output:
            made_with = {"versions": with_compiler.versions, **provenance.code()}
            record(output, subject, made_with | {"programs": found})
    return int(has_failed)


if __name__ == "__main__":
    flags.DEFINE_string("cache", "build/gpu-compile", "A folder for what was compiled before.")
    flags.DEFINE_string("output", None, "A JSON file, in which these subjects are replaced.")
    try:
        app.run(main)
    except InputError as error:
        sys.exit(f"rmdc: {error}")
