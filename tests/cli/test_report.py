import base64
import json
import shutil
from xml.etree import ElementTree

import matplotlib.figure
import matplotlib.image
import numpy as np
import pytest

from rmdc.cli.main import main
from rmdc.evidence import charts, checksums, comparison, gates, ledger
from tests.boards.browser import chromium
from tests.evidence import synthetic
from tests.evidence.synthetic import HOSTILE

HYPOTHESIS = f"</p><script>document.title = 'ran'</script><img src=x id=added> {HOSTILE}"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    root, shares = folder / "sweep", {HOSTILE: 0.9, "control": 0.6}
    plan = [
        gates.Planned(arm, f"{arm}/seed-{seed}", synthetic.config(seed, width=int(100 * share)))
        for arm, share in shares.items()
        for seed in range(3)
    ]
    condition = dict(metric="test.accuracy", arm=HOSTILE, versus="control", at_least=0.1)
    claims = dict(hypothesis=HYPOTHESIS, varies=["width"], conditions=[condition])
    judged, waiting = (gates.defined(name, claims, plan) for name in (HOSTILE, "later"))
    with ledger.locked(root) as book:
        for gate in (judged, waiting):
            gates.register(book, gate, {run.folder: {"test": "d" * 64} for run in plan}, {})
        budgets = {f"accuracy_within_{n}": synthetic.right(n / 10) for n in (1, 2, 4)}
        synthetic.sweep(root, shares, failures=[synthetic.SQUARE], **budgets)
        gates.judge(book, judged)
    flags = [f"--output={folder}/report.html", f"--tables={folder}/tables", f"--title={HYPOTHESIS}"]
    assert main(["report", str(root), *flags]) == 0
    return folder


def test_the_page_in_a_browser(written, tmp_path):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    url = (written / "report.html").as_uri()
    with chromium(program, tmp_path) as tab:
        tab.send("Page.navigate", url=url)
        tab.wait_for(f"location.href == {json.dumps(url)} && document.readyState == 'complete'")
        assert tab.texts("title") == tab.texts("h1") == [HYPOTHESIS]
        assert tab.texts(".hypothesis") == [HYPOTHESIS] * 2
        assert tab.texts("script, #added") == []
        assert tab.texts(".status") == ["PASS", "REGISTERED"]
        assert tab.texts("#results td")[:3] == ["test.accuracy", HOSTILE, "3"]
        assert [text.split(",")[0] for text in tab.texts("figcaption")] == [
            "test.accuracy against width",
            "test.accuracy against its budget",
            "test.accuracy against training time",
            "loss in training",
        ]
        assert tab.evaluate("Array.from(document.images, (i) => i.naturalWidth > 0)") == [True] * 6
        link = tab.evaluate("document.querySelector('[download=\"results.csv\"]').href")
        assert base64.b64decode(link.split(",")[1]) == (written / "tables/results.csv").read_bytes()
        tab.click("summary")
        assert tab.evaluate("document.getElementById('metrics').checkVisibility()")
        fetched = {seen["request"]["url"] for seen in tab.seen("Network.requestWillBeSent")}
        assert {each for each in fetched if not each.startswith("data:")} == {url}


def test_every_table_is_written_in_three_formats(written):
    names = ("results", "arms", "best", "costs", "differences", "runs", "gate-1", "gate-2")
    expected = {name + suffix for name in names for suffix in (".md", ".tex", ".csv")}
    assert {path.name for path in (written / "tables").iterdir()} == expected


def test_one_untrained_run_has_a_page_too(tmp_path, capsys):
    run = synthetic.write(tmp_path / "null", synthetic.config(steps=0), synthetic.right(0))
    assert main(["report", str(run), "--output=-"]) == 0
    page = capsys.readouterr().out
    assert "<h1>null</h1>" in page
    assert "Learning curves" not in page


def test_a_report_is_not_written_into_a_sealed_run(written, capsys):
    run = written / "sweep/control/seed-0"
    assert main(["report", str(run), f"--output={run}/report.html"]) == 2
    assert "sealed run" in capsys.readouterr().err


def test_one_metric_is_charted_against_another(written, tmp_path, capsys):
    command = ["report", str(written / "sweep"), f"--output={tmp_path}/report.html"]
    assert main([*command, "--against=accuracy_within_2"]) == 0
    assert "test.accuracy against test.accuracy_within_2" in (tmp_path / "report.html").read_text()
    assert main([*command, "--against=test.accuracy_within_3"]) == 2
    assert "Did you mean test.accuracy_within_" in capsys.readouterr().err


def drawn(chart):
    axes = matplotlib.figure.Figure().add_subplot()
    chart.draw(axes)
    return axes


def test_a_metric_against_a_field_has_a_line_for_each_setting_of_the_others(tmp_path):
    chart = charts.of(comparison.compared([synthetic.grid(tmp_path)]), ["width"]).lead
    assert [name for name, _ in chart.legend] == ["rate=0.01", "rate=0.1"]
    lines = {line.get_color(): line.get_xydata() for line in drawn(chart).lines}
    for (_, colour), shares in zip(chart.legend, [(0.5, 0.7), (0.6, 0.9)], strict=True):
        means = [np.mean([synthetic.right(share, seed) for seed in range(3)]) for share in shares]
        np.testing.assert_allclose(lines[colour], np.c_[[16, 32], means])


def test_a_metric_that_is_logged_at_some_steps_gets_a_curve(tmp_path):
    run = synthetic.write(tmp_path / "run", synthetic.config(steps=1000), synthetic.right(0.5))
    log = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    for record in log[249::250]:
        record["validation.accuracy"] = record["step"] / 2000
    (run / "metrics.jsonl").write_text("".join(json.dumps(record) + "\n" for record in log))
    checksums.seal(run)
    chart = charts.of(comparison.compared([run])).named["validation.accuracy-by-step"]
    (curve,) = drawn(chart).collections[0].get_segments()
    assert curve.tolist() == [[step, step / 2000] for step in (250, 500, 750, 1000)]


@pytest.mark.slow
def test_the_suffix_picks_a_chart_and_its_format(written, tmp_path, capsys):
    command = ["report", str(written / "sweep")]
    for suffix in ("pdf", "svg", "png"):
        assert main([*command, "--chart=loss-by-step", f"--output={tmp_path}/a.{suffix}"]) == 0
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF-")
    assert matplotlib.image.imread(tmp_path / "a.png").std() > 0
    assert {"loss", "step", "control", HOSTILE} <= set(
        ElementTree.parse(tmp_path / "a.svg").getroot().itertext()
    )
    for flags, message in (
        (["--output=a.docx"], "must end in .html, .pdf, .svg or .png"),
        (["--output=a.pdf", "--chart=los"], "no chart named 'los'; the charts: test.accuracy-by-"),
        (["--chart=loss-by-step"], "needs an --output"),
    ):
        assert main([*command, *flags]) == 2
        assert message in capsys.readouterr().err


def test_a_grid_has_its_choice_and_its_overlap_on_the_page_and_every_chart_in_a_folder(tmp_path):
    root = synthetic.grid(tmp_path / "grid", seeds=[0])
    about = {"source": "test.csv", "examples": 200, "trained_on": 7}
    synthetic.amend(root / "16-0.1/seed-0", data={"test": about})
    flags = [f"--output={tmp_path}/a.html", f"--charts={tmp_path}/charts", "--chart_format=svg"]
    assert main(["report", str(root), *flags]) == 0
    page = (tmp_path / "a.html").read_text()
    assert "Test figures of 32-0.01" in page and "7 of 200 trained on" in page
    assert {path.name for path in (tmp_path / "charts").iterdir()} == {
        "loss-by-step.svg",
        *(f"test.accuracy-by-{name}.svg" for name in ("model.width", "rate", "train_seconds")),
    }
