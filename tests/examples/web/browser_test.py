"""The example's page in headless Chromium, driven through its DevTools protocol."""

import json
import os
import socket
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from running import HOST, PATIENCE, Web, make_certificate, need

PUBLIC = Path(__file__).resolve().parents[3] / "examples" / "web" / "public"
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
    "--ignore-certificate-errors",  # the test's own is self-signed
    "--remote-debugging-pipe",
)
MESSAGE = "<b>köper</b>"
# Uses the page as a visitor would, and gives what it then shows.
VISIT = """(async (message) => {
  const until = async (holds) => {
    while (!holds()) await new Promise((resolve) => setTimeout(resolve, 10));
  };
  const find = (selector) => document.querySelector(selector);
  await until(() => find("#state") && find("#state").value !== "connecting");
  find("#message").value = message;
  find("#send").click();
  await until(() => find("#echoes li") && Number(find("#requests").value) > 0);
  const [page] = performance.getEntriesByType("navigation");
  return [find("#state").value, find("#echoes li").textContent, page.nextHopProtocol];
})"""


class Browser:
    def __init__(self, line: socket.socket) -> None:
        self._line, self._unread, self._last_id = line, b"", 0

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            more = self._line.recv(65536)
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def call(self, method: str, session: str = "", **params: object) -> Any:
        self._last_id += 1
        request = {"id": self._last_id, "method": method, "params": params, "sessionId": session}
        self._line.sendall(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def evaluate(self, url: str, expression: str) -> Any:
        tab = self.call("Target.createTarget", url="about:blank")["targetId"]
        session = self.call("Target.attachToTarget", targetId=tab, flatten=True)["sessionId"]
        self.call("Page.navigate", session, url=url)
        reply = self.call(
            "Runtime.evaluate",
            session,
            expression=expression,
            awaitPromise=True,
            returnByValue=True,
        )
        return reply["result"].get("value", reply)


@contextmanager
def chromium() -> Iterator[Browser]:
    ours, theirs = socket.socketpair()
    ours.settimeout(PATIENCE)
    with ours, theirs, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [need("chromium"), *FLAGS, f"--user-data-dir={profile}"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")  # it does not start as root otherwise
        # It reads the protocol from descriptor 3, and writes it to 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh"]
        line = theirs.fileno()
        with subprocess.Popen([*shell, *command], stdin=line, stderr=subprocess.DEVNULL) as child:
            theirs.close()
            try:
                yield Browser(ours)
            finally:
                child.terminate()


class Page(unittest.TestCase):
    def check(self, protocol: str, *options: str | Path) -> None:
        with chromium() as browser, Web("--root", PUBLIC, *options) as web:
            shown = browser.evaluate(web.url, f"{VISIT}({json.dumps(MESSAGE)})")
        self.assertEqual(shown, ["connected", MESSAGE, protocol])

    def test_it_shows_events_and_echoes_over_http1(self) -> None:
        self.check("http/1.1")

    def test_it_shows_events_and_echoes_over_http2_and_tls(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            certificate, key = make_certificate(Path(folder))
            self.check("h2", "--cert", certificate, "--key", key)


if __name__ == "__main__":
    unittest.main()
