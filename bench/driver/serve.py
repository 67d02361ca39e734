"""One sample of a server under wrk, on loopback."""

from __future__ import annotations

import ctypes
import http.client
import mmap
import os
import re
import resource
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from model import Failed, Run, Skipped
from process import PATIENCE_SECONDS, Metrics, environment, explain_exit, parse_metrics

HOST = "127.0.0.1"
BODY = b"Hello, world!"
SPARE_DESCRIPTORS = 100
NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9}


class Server:
    """The driver's end of what common/http.h describes."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        self._proc = Path("/proc") / str(process.pid)
        self.port = self._read("port")

    def _read(self, name: str) -> int:
        output, errors = self._process.stdout, self._process.stderr
        assert output and errors
        if not select.select([output], [], [], PATIENCE_SECONDS)[0]:
            raise Failed(f"the server did not give its {name}")
        if not (line := output.readline()):
            raise explain_exit(self._process.wait(), errors.read())
        return int(parse_metrics(line)[name])

    def requests(self) -> int:
        assert self._process.stdin
        if self._process.poll() is None:
            os.write(self._process.stdin.fileno(), b"\n")
        return self._read("requests")

    def cpu_ns(self) -> int:
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self._process.pid, ctypes.byref(clock)) != 0:
            raise Failed("the server's CPU clock cannot be read")
        return time.clock_gettime_ns(clock.value)

    def resident_bytes(self) -> int:
        return int((self._proc / "statm").read_text().split()[1]) * mmap.PAGESIZE

    def descriptors(self) -> int:
        return len(os.listdir(self._proc / "fd"))


@contextmanager
def _started(
    command: Sequence[str], cpus: Sequence[int], env: dict[str, str] | None = None
) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        command,
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def _allow_descriptors(count: int) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < count:
        raise Skipped(f"it needs `ulimit -n {count}`")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _check_reply(port: int) -> None:
    with closing(http.client.HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)) as client:
        client.request("GET", "/")
        reply = client.getresponse()
        if reply.status != 200 or reply.read() != BODY:
            raise Failed("the server's reply is wrong")


def _await_steady_load(server: Server, wrk: subprocess.Popen[str], connections: int) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while server.requests() < 2 * connections or server.descriptors() < connections:
        if wrk.poll() is not None:
            raise Failed(f"wrk stopped early: {''.join(wrk.communicate()).strip()}")
        if time.monotonic() > give_up:
            raise Failed(f"the server does not serve {connections} connections")
        time.sleep(0.05)


def _finish_load(server: Server, wrk: subprocess.Popen[str], connections: int) -> float:
    """Stops wrk, checks its account against the server's, and returns its 99th percentile."""
    wrk.send_signal(signal.SIGINT)
    report = "".join(wrk.communicate(timeout=PATIENCE_SECONDS))
    answered = re.search(r"(\d+) requests in", report)
    p99 = re.search(r"^ +99% +([\d.]+)(us|ms|s|m) *$", report, re.MULTILINE)
    if not answered or not p99 or "Socket errors" in report or "Non-2xx" in report:
        raise Failed(f"wrk reports:\n{report}")
    # The server has also counted the check of its reply, and requests still in flight.
    if not 1 <= server.requests() - int(answered[1]) <= connections + 1:
        raise Failed(f"the server counts {server.requests()} requests, and wrk {answered[1]}")
    return float(p99[1]) * NANOSECONDS[p99[2]]


def _measure(server: Server, connections: int, cpus: Sequence[int], seconds: float) -> Metrics:
    _check_reply(server.port)
    resident_before = server.resident_bytes()
    options = [f"-t{min(len(cpus), 4)}", f"-c{connections}", "-d1h", "--timeout=10s", "--latency"]
    with _started(["wrk", *options, f"http://{HOST}:{server.port}/"], cpus) as wrk:
        _await_steady_load(server, wrk, connections)
        requests_before, cpu_before = server.requests(), server.cpu_ns()
        # Long enough for each connection to make several requests.
        time.sleep(seconds * max(3, connections / 1000))
        requests, cpu = server.requests() - requests_before, server.cpu_ns() - cpu_before
        resident = server.resident_bytes() - resident_before
        p99 = _finish_load(server, wrk, connections)
    if requests == 0:
        raise Failed("the server stopped answering")
    return {"cpu": cpu / requests, "p99": p99, "resident": resident / connections}


def sample_server(program: Path, run: Run, seconds: float) -> Metrics:
    assert run.connections
    if not shutil.which("wrk"):
        raise Skipped("it needs wrk")
    _allow_descriptors(run.connections + SPARE_DESCRIPTORS)
    cpus = sorted(os.sched_getaffinity(0))
    server_cpus, client_cpus = cpus[: run.workers], cpus[run.workers :] or cpus
    command = [str(program), *run.arguments()]
    try:
        with _started(command, server_cpus, environment(run, seconds)) as process:
            return _measure(Server(process), run.connections, client_cpus, seconds)
    except (OSError, http.client.HTTPException, subprocess.TimeoutExpired) as error:
        raise Failed(str(error)) from error
