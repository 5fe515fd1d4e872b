"""`rmdc solve --solver=exact` from file to file, start-up included, against its kernel alone."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rmdc.bench import Settings, peers, verifier
from rmdc.bench.timing import Contender, Race
from rmdc.kernels import Solved, host, library


def races(settings: Settings) -> Iterator[Race]:
    if library.load("verifier") is None:  # XLA would take hours over a long file.
        return
    boards = np.resize(verifier.generated(settings.count, settings.seed), (settings.lines, 81))

    def is_solved(solved: Solved) -> bool:
        return bool(np.all((solved.count == 1) & host.check(solved.solution, boards)))

    with tempfile.TemporaryDirectory() as folder:
        puzzles, answers = Path(folder, "puzzles.txt"), Path(folder, "answers.csv")
        puzzles.write_bytes(peers.as_lines(boards))
        command = [sys.executable, "-m", "rmdc", "solve", str(puzzles), "--solver=exact"]

        def run_command() -> int:
            answers.unlink(missing_ok=True)
            return subprocess.run([*command, f"--output={answers}"], capture_output=True).returncode

        def wrote_answers(code: int) -> bool:
            if code != 0:
                return False
            with answers.open("rb") as rows:
                written = b"".join(row.split(b",")[1] + b"\n" for row in rows if b",unique," in row)
            return written == peers.as_lines(host.solve(boards).solution)

        for threads in sorted({1, library.threads()}):
            yield Race(
                f"solve a file on {threads} thread{'s' * (threads > 1)}",
                "puzzles",
                [
                    Contender(
                        "kernel", len(boards), lambda: host.solve(boards), is_solved, threads
                    ),
                    Contender("rmdc solve", len(boards), run_command, wrote_answers, threads),
                ],
            )
