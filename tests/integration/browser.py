"""Drives a real Chromium through its DevTools protocol, over a pipe."""

import json
import shutil
import subprocess

from helpers import need


class Browser:
    """One tab. `requests` has the address of all that the open page has asked for."""

    def __init__(self, home):
        program = shutil.which("chromium-headless-shell")
        need(program, "chromium-headless-shell")
        # Chromium's own sandbox cannot start as root, or in the tests' namespaces.
        flags = ["--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
            + ["--remote-debugging-pipe", f"--user-data-dir={home}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
        )
        self.unread, self.events, self.session = b"", [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for part in ("Page", "Network", "Log"):
            self.call(part + ".enable")

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        message = {"id": 1, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while "id" not in (answer := self.receive()):
            pass
        assert "result" in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, file, width=1280, scheme="light"):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.events = []
        self.call("Page.navigate", url=file.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    @property
    def requests(self):
        return [one["request"]["url"] for one in self.seen("Network.requestWillBeSent")]

    def evaluate(self, code):
        answer = self.call("Runtime.evaluate", expression=code, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        """What a reader sees of each such element that is shown."""
        shown = f"[...document.querySelectorAll({json.dumps(selector)})]"
        shown += ".filter(one => one.checkVisibility())"
        return [" ".join(x.split()) for x in self.evaluate(shown + ".map(one => one.innerText)")]

    def click(self, selector):
        x, y = self.evaluate(
            f"""(one => {{
                one.scrollIntoView({{block: "center"}});
                const box = one.getClientRects()[0];
                return [box.x + box.width / 2, box.y + box.height / 2];
            }})(document.querySelector({json.dumps(selector)}))"""
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def unfold(self):
        self.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
