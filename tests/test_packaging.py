import os
import subprocess
import sys
import zipfile
from pathlib import Path

from rmdc.data_gen.generate import generate

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_without_a_compiler_solves_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    environment = os.environ | {"CC": "false", "CXX": "false"}
    subprocess.run(build, env=environment, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"rmdc"}
    pages = {f"rmdc/{path.relative_to(ROOT / 'rmdc')}" for path in ROOT.glob("rmdc/**/*.html")}
    assert pages | {"rmdc/configs/sudoku.py", "rmdc/shipped/report.json"} <= names

    example = generate("sudoku", 0, "validation", 1)
    puzzle, solution = ("".join(map(str, board[0])) for board in example[:2])
    # -S skips the editable install's hook, so that nothing can come from the checkout.
    libraries = [entry for entry in sys.path if entry.endswith("site-packages")]
    done = subprocess.run(
        [sys.executable, "-S", "-m", "rmdc", "solve", puzzle],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), *libraries])},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert f"{solution},unique,model" in done.stdout, done.stderr
    assert done.stderr.count("xla") == 1
