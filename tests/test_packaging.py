import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from rmdc.data_gen.generate import generate

ROOT = Path(__file__).parents[1]


def without_links(tree):
    """Copies the sources as a zip download has them: each link is a file that holds its target."""
    ignore = shutil.ignore_patterns("__pycache__", "*.so")
    for folder in ("rmdc", "configs", "data_gen", "kernels", "launch"):
        shutil.copytree(ROOT / folder, tree / folder, symlinks=True, ignore=ignore)
    for name in ("setup.py", "pyproject.toml", "MANIFEST.in"):
        shutil.copy(ROOT / name, tree)
    for link in filter(Path.is_symlink, (tree / "rmdc").iterdir()):
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    return tree


@pytest.mark.slow
def test_a_wheel_built_without_links_or_a_compiler_solves_outside_the_checkout(tmp_path):
    tree = without_links(tmp_path / "tree")
    build = [sys.executable, "-m", "build", "--outdir", tmp_path, tree]
    # The installed jaxlib may be newer than the one that a release is built against.
    build += ["--no-isolation", "--skip-dependency-check"]
    environment = os.environ | {"CC": "false", "CXX": "false"}
    subprocess.run(build, env=environment, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        names = set(wheel.namelist())
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"rmdc"}
    sources = [
        path.relative_to(tree) for end in ("py", "html") for path in tree.glob(f"*/**/*.{end}")
    ]
    expected = {"rmdc/" + path.as_posix().removeprefix("rmdc/") for path in sources}
    assert expected | {"rmdc/configs/sudoku.py", "rmdc/shipped/report.json"} <= names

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
