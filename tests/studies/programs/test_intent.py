"""Against a mock of the API on this machine."""

import http.server
import json
import threading

import pytest

from rmdc.cli.main import main
from rmdc.data_gen.programs import files
from rmdc.errors import InputError
from rmdc.studies.programs import intent
from rmdc.studies.programs.endpoint import Endpoint
from tests.data_gen.programs.samples import graph

KEY = "sk-made/up-0123456789"
GOOD = intent.example_reply()
NODES = json.loads(GOOD)["nodes"]


def chat(content):
    return 200, json.dumps({"choices": [{"message": {"role": "assistant", "content": content}}]})


def nodes(*changed):
    return chat(json.dumps({"nodes": changed}))


@pytest.fixture
def server(monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            mock.requests.append((self.path, self.headers, json.loads(body or "null")))
            status, text, *wait = mock.replies[min(len(mock.requests), len(mock.replies)) - 1]
            self.send_response(status)
            self.send_header("Location", f"{mock.url}/elsewhere")
            self.send_header("Retry-After", wait[0] if wait else "0")
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    mock = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    mock.url, mock.requests, mock.replies = (
        f"http://127.0.0.1:{mock.server_port}/v1",
        [],
        [chat(GOOD)],
    )
    threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("RMDC_API_KEY", KEY)
    yield mock
    mock.shutdown()
    mock.server_close()


def ask(server, *flags):
    return main(
        ["graph", "intent", "Add up", "squares", f"--endpoint={server.url}/", "--model=m", *flags]
    )


def test_a_bill_comes_back_and_the_key_goes_only_in_its_header(server, capsys):
    assert ask(server) == 0
    out, err = capsys.readouterr()
    ((path, headers, body),) = server.requests
    assert (path, headers["Authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert body["messages"][-1]["content"] == "Add up squares" and body["model"] == "m"
    assert body["response_format"]["json_schema"]["schema"] == intent.schema(32)
    assert KEY not in out + err + json.dumps(body) + repr(Endpoint(server.url, "m", KEY))

    (bill,) = files.parse(out, "output")
    real = graph("def sum_of_squares(xs):\n total = 0\n for x in xs: total += x * x\n return total")
    assert (bill.motifs, bill.operations, bill.literals) == (
        real.motifs,
        real.operations,
        real.literals,
    )


def test_no_host_and_no_other_key_is_taken_from_the_environment(server, monkeypatch, capsys):
    monkeypatch.delenv("RMDC_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    assert main(["graph", "intent", "Add", "--model=m"]) == 2 and not server.requests
    assert ask(server) == ask(server, "--key_variable=OPENAI_API_KEY") == 0
    assert [headers["Authorization"] for _, headers, _ in server.requests] == [
        None,
        f"Bearer {KEY}",
    ]
    assert server.requests[1][0] == "/v1/chat/completions"  # A proxy is sent the whole URL.
    assert ask(server, f"--key_variable={KEY}") == 2 and KEY not in capsys.readouterr().err


def test_a_busy_server_is_asked_again_when_it_says(server, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    past = "Wed, 21 Oct 2015 07:28:00 GMT"
    server.replies = [(429, "", "7"), (503, "", "soon"), (502, "", past), chat(GOOD)]
    assert ask(server) == 0
    assert waits == [7, 2, 0]


def test_the_first_key_tells_the_schemas_branches_apart():
    branches = intent.schema(8)["properties"]["nodes"]["items"]["anyOf"]
    firsts = [
        value for each in branches for value in next(iter(each["properties"].values()))["enum"]
    ]
    assert len(set(firsts)) == len(firsts)
    assert list(NODES[0]) == list(branches[0]["properties"])


def test_a_bad_reply_goes_back_with_its_fault(server):
    server.replies = [chat("Sure!"), chat(GOOD)]
    assert ask(server) == 0
    assert "not JSON" in server.requests[1][2]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        (chat(GOOD[:-5]), 3, "cut short"),
        (chat("[" * 100_000), 3, "not JSON"),
        (nodes(*NODES * 2), 3, "maxItems"),
        (nodes(*NODES, NODES[2] | {"motif": "Loop"}), 3, "$.nodes[17]"),
        (nodes(*NODES, NODES[2] | {"literal": KEY}), 3, "holds the key"),
        (nodes(*NODES[1:]), 3, "first two"),
        (nodes(*NODES[:4], NODES[3]), 3, "cannot all get"),
        (nodes(*NODES[:3], *[NODES[2]] * 3, NODES[6]), 3, "cannot all get"),
        ((200, f"<html>{KEY}"), 1, "no chat message"),
        ((200, " " * 2**20 + "{}"), 1, "more than"),
        ((302, ""), 1, "not followed"),
        ((401, f"Wrong key {KEY[:12]}***"), 1, "refused the key"),
        ((500, f"\x1b[2J{'.' * 280}{KEY}"), 4, "[key]"),
        ((429, "Come back tomorrow", "86400"), 1, "tomorrow"),
        ((400, "No such model"), 1, "No such model"),
        ((200, json.dumps({"choices": [{"message": {"refusal": "No."}}]})), 1, "refused: No."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_refused(server, capsys, tmp_path, reply, requests, message):
    server.replies = [reply]
    assert ask(server, f"--output={tmp_path / 'bill.json'}") == 2
    err = capsys.readouterr().err
    assert message in err and KEY[:10] not in err and "\x1b" not in err
    assert len(server.requests) == requests and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("url", "key", "message"),
    [
        ("127.0.0.1:8080", "", "must be a URL"),
        ("http://127.0.0.1:port", "", "must be a URL"),
        ("http://me:secret@127.0.0.1", "", "password"),
        ("http://127.0.0.1", f"{KEY}\nmore", "cannot carry"),
        ("http://models.invalid/v1", KEY, "only over https"),
    ],
)
def test_endpoints_refused_as_they_are_named(url, key, message):
    with pytest.raises(InputError, match=message) as refusal:
        Endpoint(url, "m", key)
    assert KEY not in str(refusal.value) and "secret" not in str(refusal.value)
