"""The web example, and through it libtwill-http, against clients that others wrote."""

import asyncio
import gzip
import http.client
import json
import os
import random
import re
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from running import HOST, PATIENCE, PROGRAM, Web, make_certificate, need, run

try:
    from websockets.client import connect
    from websockets.exceptions import InvalidHandshake
    from websockets.typing import Origin

    HAVE_WEBSOCKETS = True
except ImportError:
    HAVE_WEBSOCKETS = False

MIB = 1 << 20
NOISE = random.Random(1).randbytes(3 * MIB)
TEXT = b"over two, under two\n" * 5000
CURL = ("curl", "--disable", "--silent", "--show-error", "--noproxy", "*")


class WithServers(unittest.TestCase):
    """Has one server with TLS and one without, on the same root."""

    folder: Path
    certificate: Path
    plain: Web
    secure: Web

    @classmethod
    def setUpClass(cls) -> None:
        stack = ExitStack()
        cls.addClassCleanup(stack.close)
        cls.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root = cls.folder / "root"
        root.mkdir()
        (root / "noise.bin").write_bytes(NOISE)
        (root / "text.txt").write_bytes(TEXT)
        (root / "index.html").write_text("<p>home")
        cls.certificate, key = make_certificate(cls.folder)
        common = ("--workers", "3", "--root", str(root))
        cls.plain = stack.enter_context(Web(*common))
        cls.secure = stack.enter_context(Web(*common, "--cert", cls.certificate, "--key", key))


class Curl(WithServers):
    def ways(self) -> list[tuple[Web, str, str]]:
        """Each server, with an option and the version that it leads to."""
        return [
            (self.plain, "--http1.0", "1.1"),
            (self.plain, "--http1.1", "1.1"),
            (self.plain, "--http2-prior-knowledge", "2"),
            (self.secure, "--http1.1", "1.1"),
            (self.secure, "--http2", "2"),
        ]

    def check(self, path: str, *options: str, gives: bytes, given: bytes = b"") -> None:
        for web, way, _ in self.ways():
            with self.subTest(url=web.url + path, way=way):
                trust = ("--cacert", str(self.certificate))
                output = run(*CURL, way, *trust, *options, web.url + path, given=given)
                self.assertTrue(output == gives, f"{len(output)} bytes: {output[:200]!r}")

    def check_report(self, path: str, report: str, *options: str, gives: str) -> None:
        self.check(path, "-o", os.devnull, "-w", report, *options, gives=gives.encode())

    def test_each_protocol_is_chosen_and_says_hello(self) -> None:
        for web, way, version in self.ways():
            options = (way, "--cacert", str(self.certificate), "-w", "%{http_version}")
            self.assertEqual(run(*CURL, *options, f"{web.url}/hello").decode(), f"hello\n{version}")

    def test_head_has_the_length_and_no_body(self) -> None:
        self.check_report("/hello", "%header{content-length} %{size_download}", "-I", gives="6 0")

    def test_a_wrong_path_or_method_is_told_apart(self) -> None:
        self.check_report("/gone", "%{http_code}", gives="404")
        self.check_report("/hello", "%{http_code}", "-X", "PUT", gives="405")

    def test_uploads_are_echoed(self) -> None:
        for body in (b"", b"a", NOISE):
            self.check("/echo", "--data-binary", "@-", given=body, gives=body)

    def test_an_upload_of_unknown_length_is_echoed(self) -> None:
        for way in ("--http1.1", "--http2-prior-knowledge"):
            output = run(*CURL, way, "-XPOST", "-T-", f"{self.plain.url}/echo", given=NOISE)
            self.assertTrue(output == NOISE, way)

    def test_a_client_that_expects_100_is_not_kept_waiting(self) -> None:
        expect = ("-H", "Expect: 100-continue", "--expect100-timeout", str(2 * PATIENCE))
        output = run(*CURL, *expect, "-i", "-d", "weft", f"{self.plain.url}/echo")
        self.assertRegex(output, rb"(?s)\AHTTP/1.1 100 .*HTTP/1.1 200 .*\r\n\r\nweft\Z")

    def test_a_success_arrives_though_the_upload_is_not_read(self) -> None:
        options = (
            "-XGET",
            "-H",
            "Expect:",
            "--data-binary",
            "@-",
            "--cacert",
            str(self.certificate),
        )
        hello = run(*CURL, f"{self.plain.url}/hello")
        for web, way in ((self.plain, "--http2-prior-knowledge"), (self.secure, "--http2")):
            self.assertEqual(run(*CURL, way, *options, f"{web.url}/hello", given=NOISE), hello)

    def test_an_echo_is_never_markup(self) -> None:
        report = "%{content_type} %header{x-content-type-options}"
        for sent, back in (
            ("text/html", "application/octet-stream"),
            ("image/svg+xml", "application/octet-stream"),
            ("application/json, text/html", "application/octet-stream"),
            ("application/json; charset=utf-8", "application/json"),
        ):
            options = ("-H", f"Content-Type: {sent}", "-d", "<p>")
            self.check_report("/echo", report, *options, gives=f"{back} nosniff")

    def test_files_come_whole_or_in_ranges(self) -> None:
        self.check("/noise.bin", gives=NOISE)
        self.check("/noise.bin", "-r", "70000-1999999", gives=NOISE[70000:2000000])
        self.check("/noise.bin", "-r", "-5", gives=NOISE[-5:])
        self.check_report("/noise.bin", "%{http_code}", "-r", f"{len(NOISE)}-", gives="416")
        self.check("/", gives=b"<p>home")

    def test_an_unchanged_file_is_not_sent_again(self) -> None:
        tag = run(*CURL, "-o", os.devnull, "-w", "%header{etag}", f"{self.plain.url}/text.txt")
        condition = ("-H", f"If-None-Match: {tag.decode()}")
        self.check_report("/text.txt", "%{http_code}", *condition, gives="304")

    def test_nothing_outside_the_root_is_served(self) -> None:
        for path in ("/../key.pem", "/%2e%2e/key.pem", "/..%2fkey.pem"):
            output = run(*CURL, "--path-as-is", "-w", "%{http_code}", self.plain.url + path)
            self.assertIn(output[-3:], (b"400", b"404"))

    def test_text_is_compressed_on_request(self) -> None:
        self.check("/text.txt", "--compressed", gives=TEXT)
        packed = run(*CURL, "-H", "Accept-Encoding: gzip", f"{self.plain.url}/text.txt")
        self.assertLess(len(packed), len(TEXT) // 10)
        self.assertEqual(gzip.decompress(packed), TEXT)

    def test_events_arrive_as_they_are_sent(self) -> None:
        for way in ("--http1.1", "--http2-prior-knowledge"):
            command = [*CURL, way, "-N", "--compressed", f"{self.plain.url}/events"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as curl:
                assert curl.stdout
                line = next((line for line in curl.stdout if line.startswith("data:")), "")
                curl.terminate()
            self.assertIn("requests", json.loads(line.removeprefix("data:")))


class Load(WithServers):
    def test_nghttp_has_files_and_an_upload_through_small_windows(self) -> None:
        for web in (self.plain, self.secure):
            options = ("--no-verify-peer", "--window-bits=12", "--padding=100")
            self.assertTrue(run("nghttp", *options, f"{web.url}/text.txt") == TEXT)
            upload = ("--continuation", "--trailer=x-sum: 1", "--data=-", f"{web.url}/echo")
            self.assertTrue(run("nghttp", *options, *upload, given=TEXT) == TEXT)

    def test_h2load_has_every_request_answered(self) -> None:
        for web in (self.plain, self.secure):
            for protocol in ((), ("--h1",)):
                report = run("h2load", *protocol, "-n2000", "-c8", "-m16", f"{web.url}/hello")
                self.assertIn(b"2000 succeeded, 0 failed, 0 errored", report)
                self.assertIn(b"(12000) data", report)

    def test_wrk_meets_no_error(self) -> None:
        report = run("wrk", "-t1", "-c32", "-d1s", "--timeout=60s", f"{self.plain.url}/hello")
        self.assertRegex(report, rb"\d+ requests in")
        self.assertNotRegex(report, rb"Socket errors|Non-2xx")


@unittest.skipUnless(HAVE_WEBSOCKETS, "it needs python3-websockets")
class WebSocket(WithServers):
    async def converse(self, web: Web, compression: str | None) -> None:
        trust = ssl.create_default_context(cafile=self.certificate) if web is self.secure else None
        url = f"ws{web.url.removeprefix('http')}/ws"
        async with connect(url, ssl=trust, compression=compression) as peer:
            self.assertEqual(len(peer.extensions), 1 if compression else 0)
            messages: list[str | bytes] = ["", "köper ✓", NOISE[:200_000], TEXT.decode()]
            for message in messages:
                await peer.send(message)
                self.assertTrue(await peer.recv() == message)
            await peer.send(["in ", "three ", "parts"])
            self.assertEqual(await peer.recv(), "in three parts")
            await (await peer.ping(b"there?"))
        self.assertEqual(peer.close_code, 1000)

    def test_messages_fragments_and_pings_come_back(self) -> None:
        for web in (self.plain, self.secure):
            for compression in (None, "deflate"):
                asyncio.run(asyncio.wait_for(self.converse(web, compression), PATIENCE))

    def test_another_origin_is_refused(self) -> None:
        async def visit(origin: str) -> None:
            async with connect(f"ws://{self.plain.address}/ws", origin=Origin(origin)):
                pass

        asyncio.run(visit(self.plain.url))
        with self.assertRaisesRegex(InvalidHandshake, "403"):
            asyncio.run(visit("http://other.example"))

    def test_a_stop_says_that_the_server_is_going_away(self) -> None:
        async def stay(web: Web) -> int | None:
            async with connect(f"ws://{web.address}/ws") as peer:
                web.process.terminate()
                await asyncio.wait_for(peer.wait_closed(), PATIENCE)
                return peer.close_code

        with Web() as web:
            self.assertEqual(asyncio.run(stay(web)), 1001)
            web.wait()


def ask(client: http.client.HTTPConnection, line: str, body: bytes = b"") -> tuple[int, bytes]:
    method, path = line.split()
    client.request(method, path, body or None)
    response = client.getresponse()
    return response.status, response.read()


class Routes(unittest.TestCase):
    def setUp(self) -> None:
        stack = ExitStack()
        self.addCleanup(stack.close)
        self.client = stack.enter_context(closing(stack.enter_context(Web()).connect()))

    def test_without_a_root_there_are_no_files(self) -> None:
        self.assertEqual(ask(self.client, "GET /")[0], 404)
        self.assertEqual(ask(self.client, "GET /echo")[0], 405)

    def test_notes_are_added_listed_and_deleted(self) -> None:
        note = b'{"id": 1, "text": "warp"}'
        self.assertEqual(ask(self.client, "GET /api/notes"), (200, b"[]"))
        self.assertEqual(ask(self.client, "POST /api/notes", b'{"text": "warp"}'), (201, note))
        self.assertEqual(ask(self.client, "GET /api/notes"), (200, b"[" + note + b"]"))
        self.assertEqual(ask(self.client, "GET /api/notes/1"), (200, note))
        self.assertEqual(ask(self.client, "DELETE /api/notes/1"), (204, b""))
        for method in ("GET", "DELETE"):
            self.assertEqual(ask(self.client, f"{method} /api/notes/1")[0], 404)

    def test_bad_notes_are_refused(self) -> None:
        for body in (b"", b"{", b'{"text": 1}', b'{"text": "\xff"}', b"[" * 1024):
            self.assertEqual(ask(self.client, "POST /api/notes", body)[0], 400)
        self.assertEqual(ask(self.client, "POST /api/notes", b" " * 1025)[0], 413)

    def test_metrics_count_requests_by_status(self) -> None:
        for path in ("/hello", "/hello", "/gone"):
            ask(self.client, f"GET {path}")
        page = ask(self.client, "GET /metrics")[1].decode()
        self.assertIn('\nweb_requests_total{status="200"} 2\n', page)
        self.assertIn('\nweb_requests_total{status="404"} 1\n', page)
        self.assertRegex(page, r"\ntwill_workers [1-9]")
        for line in page.splitlines():
            self.assertRegex(line, r"^(# (HELP|TYPE) \w+ .+|\w+(\{.+\})? [\d.e+-]+)$")

    def test_a_client_may_send_all_before_it_reads(self) -> None:
        body = (NOISE * 11)[: 32 * MIB]
        self.assertTrue(ask(self.client, "POST /echo", body) == (200, body))

    def test_an_echo_begins_before_its_upload_ends(self) -> None:
        self.client.putrequest("POST", "/echo")
        self.client.putheader("Content-Length", str(1 << 40))
        self.client.endheaders(b"first")
        with self.client.getresponse() as response:
            self.assertEqual(response.read(5), b"first")
            self.client.send(TEXT)
            self.assertEqual(response.read(len(TEXT)), TEXT)


def begin_upload(web: Web, way: str) -> "subprocess.Popen[bytes]":
    """Returns a curl whose request has reached its handler, and waits for its input."""
    # With "-T-" it would not read the connection while it waits for its input.
    options = ("-v", "-XPOST", "-T.", "-H", "Expect: 100-continue", "--expect100-timeout", "60")
    command = [need("curl"), *CURL[1:], way, *options, f"{web.url}/echo"]
    pipe = subprocess.PIPE
    curl = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
    assert curl.stderr and any(re.match(rb"< HTTP/\S+ 100", line) for line in curl.stderr)
    return curl


def await_refusal(web: Web) -> None:
    give_up = time.monotonic() + PATIENCE
    while time.monotonic() < give_up:
        try:
            socket.create_connection((HOST, web.port), PATIENCE).close()
        except ConnectionError:
            return
        time.sleep(0.01)
    raise AssertionError("it still listens")


class Stopping(unittest.TestCase):
    def test_requests_under_way_finish_and_idle_connections_do_not_hold_it(self) -> None:
        for stop in (signal.SIGTERM, signal.SIGINT):
            with Web() as web, closing(web.connect()) as idle, closing(web.connect()) as listener:
                ask(idle, "GET /hello")
                listener.request("GET", "/events")
                events = listener.getresponse()
                uploads = [begin_upload(web, f"--http{n}") for n in ("1.1", "2-prior-knowledge")]
                web.process.send_signal(stop)
                await_refusal(web)
                for curl in uploads:
                    self.assertTrue(curl.communicate(TEXT, PATIENCE)[0] == TEXT)
                    self.assertEqual(curl.returncode, 0)
                web.wait()
                events.close()

    def test_a_second_signal_cuts_requests_short(self) -> None:
        with Web() as web, begin_upload(web, "--http1.1"):
            web.process.terminate()
            await_refusal(web)
            web.process.terminate()
            web.process.wait(20)

    def test_under_load_every_request_that_is_carried_out_is_answered(self) -> None:
        ids: list[int] = []
        busy = threading.Event()

        def add_notes(web: Web) -> None:
            with closing(web.connect()) as client:
                while True:
                    try:
                        client.request("POST", "/api/notes", b'{"text": ""}')
                        response = client.getresponse()
                    except ConnectionError:
                        return  # it was too late, and no note is made of it
                    ids.append(json.loads(response.read()).get("id", 0))
                    if len(ids) >= 200:
                        busy.set()

        with Web("--workers", "3") as web, ThreadPoolExecutor(16) as pool:
            command = [need("h2load"), "-c4", "-m16", "-n100000000", f"{web.url}/hello"]
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            ) as load:
                clients = [pool.submit(add_notes, web) for _ in range(16)]
                busy.wait(PATIENCE)
                web.process.terminate()
                web.wait()
                load.terminate()
            for client in clients:
                client.result()
        # A note whose answer was lost would leave a gap.
        made = sorted(filter(None, ids))
        self.assertEqual(made, list(range(1, max(len(made), 200) + 1)))


class Arguments(unittest.TestCase):
    def test_help_lists_the_routes(self) -> None:
        self.assertIn(b"POST /echo", run(str(PROGRAM), "--help"))

    def test_each_mistake_is_named(self) -> None:
        here = f"{HOST}:0"
        for arguments, status, message in (
            ((), 2, "give one address"),
            ((here, "--workers", "0"), 2, "--workers takes a number"),
            ((here, "--workers", "2x"), 2, "--workers takes a number"),
            ((here, "--colour"), 2, "--colour"),
            ((here, "--cert", __file__), 2, "--cert and --key go together"),
            ((here, "--root", f"{__file__}.gone"), 1, ".gone: No such file"),
            ((here, "--root", __file__), 1, "Not a directory"),
            ((here, "--cert", __file__, "--key", __file__), 1, __file__),
            ((f"{HOST}:99999",), 1, "cannot listen on 127.0.0.1:99999"),
        ):
            with self.subTest(arguments):
                command = [str(PROGRAM), *arguments]
                done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
                self.assertEqual((done.returncode, done.stdout), (status, ""))
                self.assertIn(message, done.stderr)


if __name__ == "__main__":
    unittest.main()
