import base64
import json
import shutil

import pytest

from rmdc.cli.main import main
from rmdc.evidence import gates, ledger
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
            gates.register(book, gate, {run.folder: {"test": "d" * 64} for run in plan})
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
            "test.accuracy against its budget",
            "test.accuracy against training time",
            "loss in training",
        ]
        assert tab.evaluate("Array.from(document.images, (i) => i.naturalWidth > 0)") == [True] * 5
        link = tab.evaluate("document.querySelector('[download=\"results.csv\"]').href")
        assert base64.b64decode(link.split(",")[1]) == (written / "tables/results.csv").read_bytes()
        tab.click("summary")
        assert tab.evaluate("document.getElementById('metrics').checkVisibility()")
        fetched = {seen["request"]["url"] for seen in tab.seen("Network.requestWillBeSent")}
        assert {each for each in fetched if not each.startswith("data:")} == {url}


def test_every_table_is_written_in_three_formats(written):
    names = ("results", "costs", "differences", "runs", "gate-1", "gate-2")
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
