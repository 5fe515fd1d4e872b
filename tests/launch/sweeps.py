"""What the launchers' tests share."""

from pathlib import Path

# Importing it closes every log handler, and within a test one of them holds pytest's stream.
import submitit  # noqa: F401

from rmdc.cli.main import main

AWKWARD = '=it\'s "$(touch pwned)" `touch pwned` <script> %j'
CHECKOUT = str(Path(__file__).parents[2])


def written(folder, arms, seeds=(0,)):
    path = folder / "sweep.py"
    definition = dict(arms=arms, seeds=seeds)
    path.write_text(f"from tests.toy import get_config\ndef get_sweep(): return {definition}")
    return path


def launch(capsys, config, root, *flags):
    """The exit code, and all that it printed."""
    code = main(["launch", f"--config={config}", f"--workdir={root}", *flags])
    return code, "".join(capsys.readouterr())


def program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(script)
    (folder / name).chmod(0o755)
    return folder / name
