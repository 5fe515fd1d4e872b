"""Sealed runs made up from given outcomes, for tests in which no training is the point."""

import datetime
import json

import numpy as np

from rmdc.evidence import checksums, documents, outcomes, statistics
from rmdc.evidence.report import Evaluation

HOSTILE = '="it\'s" <script>alert(1)<\\script> $(touch x) & 100% a_b #{~^} [x] *y* | `z`'
HARDWARE = dict(cpu="Test CPU", cores=1, system="Linux", device="cpu", devices=1)
SQUARE = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><path d="M0 0h9v9z"/></svg>'


def config(seed=0, **changes):
    return {"task": "none:none", "seed": seed, "steps": 30, "data": {"batch": 8}} | changes


def right(share, seed=0, count=200):
    """Examples that are easy for one seed are easy for the others too."""
    ease = np.random.default_rng(0).random(count)
    return ease + np.random.default_rng([1, seed]).normal(0, 0.02, count) < share


def write(folder, settings, solved, data="d" * 64, failures=(), **others):
    """`others` are further per-example outcomes."""
    folder.mkdir(parents=True, exist_ok=True)
    values = {"accuracy": solved, **others}
    metrics = {
        name: (statistics.share if each.dtype == bool else statistics.mean)(each)
        for name, each in values.items()
    }
    started = datetime.datetime.now(datetime.UTC).isoformat()
    report = dict(
        format_version=1,
        defaults_version=2,
        weights_sha256="0" * 64,
        parameters=1234,
        config=settings,
        commit="c" * 40,
        modified=False,
        versions={},
        hardware=HARDWARE,
        data_sha256={"test": data, "train": None},
        metrics={"test": {name: each._asdict() for name, each in metrics.items()}},
        train_seconds=2.5 + settings["seed"],
        started=started,
    )
    log = ({"step": s, "seconds": s / 10, "loss": 1 / s} for s in range(1, settings["steps"] + 1))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(record) + "\n" for record in log))
    (folder / "report.json").write_bytes(documents.to_json(report))
    (folder / "config.json").write_bytes(documents.to_json(dict(started=started, config=settings)))
    (folder / "weights.safetensors").write_bytes(b"not read")
    stored = outcomes.to_bytes({"test": Evaluation(metrics, data, values, failures)})
    (folder / outcomes.FILE_NAME).write_bytes(stored)
    checksums.seal(folder)
    return folder


def sweep(root, shares, seeds=(0, 1, 2), **options):
    for arm, share in shares.items():
        for seed in seeds:
            folder = root / arm / f"seed-{seed}"
            write(folder, config(seed, width=int(100 * share)), right(share, seed), **options)
    return root


def grid(root, seeds=(0, 1, 2)):
    """Width by rate. Validation favours (32, 0.01), and test favours (32, 0.1)."""
    shares = {(16, 0.01): (0.5, 0.5), (16, 0.1): (0.6, 0.6), (32, 0.01): (0.8, 0.7)}
    for (width, rate), (validation, test) in (shares | {(32, 0.1): (0.7, 0.9)}).items():
        for seed in seeds:
            settings = config(seed, model={"width": width}, rate=rate)
            run = write(root / f"{width}-{rate}/seed-{seed}", settings, right(test, seed))
            accuracy = statistics.share(right(validation, seed))._asdict()
            loss = statistics.exact(width + rate)._asdict()
            stored = json.loads((run / "report.json").read_text())
            stored["metrics"]["validation"] = {"accuracy": accuracy, "loss": loss}
            stored["data_sha256"]["validation"] = "v" * 64
            amend(run, **stored)
    return root


def amend(run, **entries):
    edit(run / "report.json", lambda report: report.update(entries))


def edit(path, change, reseal=True):
    document = json.loads(path.read_text())
    change(document)
    path.write_bytes(documents.to_json(document))
    if reseal:
        checksums.seal(path.parent)
