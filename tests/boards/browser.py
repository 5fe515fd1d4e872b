"""Drives headless Chromium through its DevTools pipe: real keys, clicks and screenshots."""

import base64
import contextlib
import json
import os
import subprocess
import time

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"),
    *("--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1100,1000"),
)


@contextlib.contextmanager
def chromium(program, profile):
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    # Chromium takes commands on descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program]
    with subprocess.Popen(
        [*command, *FLAGS, *sandbox, f"--user-data-dir={profile}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    def __init__(self, process):
        self.process, self.session, self.unread, self.events = process, {}, b"", []
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Runtime", "Network"):
            self.send(f"{domain}.enable")

    def send(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.unread:
                self.unread += (more := self.process.stdout.read1())
                assert more, "Chromium has exited"
            text, _, self.unread = self.unread.partition(b"\0")
            message = json.loads(text)
            if "id" in message:
                assert "error" not in message, message
                return message["result"]
            self.events.append(message)

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def evaluate(self, expression):
        answer = self.send("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, condition):
        for _ in range(1200):
            if self.evaluate(condition):
                return
            assert not self.seen("Runtime.exceptionThrown")
            time.sleep(0.05)
        raise AssertionError(f"never true: {condition}")

    def open(self, url):
        self.events.clear()
        self.send("Page.navigate", url=url)
        self.wait_for(f"location.href == {json.dumps(url)} && !!document.body?.dataset.ready")

    def texts(self, selector):
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"Array.from({found}, (node) => node.textContent)")

    def press(self, key):
        for kind in ("keyDown", "keyUp"):
            self.send("Input.dispatchKeyEvent", type=kind, key=key)

    def click(self, selector, across=0.5):
        node = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(f"{node}.scrollIntoView(), {node}.getBoundingClientRect().toJSON()")
        x, y = box["x"] + across * box["width"], box["y"] + box["height"] / 2
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def screenshot(self):
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])
