"""Samples of servers under wrk, on loopback."""

from __future__ import annotations

import ctypes
import http.client
import math
import mmap
import os
import random
import re
import resource
import select
import shutil
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from model import Failed, Run, Skipped
from process import PATIENCE_SECONDS, Metrics, environment, explain_exit, parse_metrics

HOST = "127.0.0.1"
BODY = b"Hello, world!"
SPARE_DESCRIPTORS = 100
LOAD_TO_SAMPLE_TIME = 10
SHORTEST_TURN_SECONDS = 0.012
TURN_SECONDS_A_CONNECTION = 25e-6  # about two requests on each
NANOSECONDS = {"us": 1e3, "ms": 1e6, "s": 1e9, "m": 60e9}


class Process:
    """What can be seen of a server from outside."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.process = process
        self._proc = Path("/proc") / str(process.pid)

    def cpu_ns(self) -> int:
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock)) != 0:
            raise Failed("the server's CPU clock cannot be read")
        return time.clock_gettime_ns(clock.value)

    def resident_bytes(self) -> int:
        return int((self._proc / "statm").read_text().split()[1]) * mmap.PAGESIZE

    def memory_bytes(self) -> int:
        """Resident memory and page tables."""
        status = (self._proc / "status").read_text()
        return 1024 * sum(map(int, re.findall(r"^Vm(?:RSS|PTE):\s*(\d+)", status, re.MULTILINE)))

    def descriptors(self) -> int:
        return len(os.listdir(self._proc / "fd"))

    def last_words(self) -> str:
        """Ends the process, and returns what it wrote to standard error."""
        self.process.kill()
        return self.process.communicate()[1]


class Counted(Process, ABC):
    """A server that can say how many requests it has had."""

    port: int

    @abstractmethod
    def requests(self) -> int:
        """How many it has had so far."""


class Server(Counted):
    """The driver's end of what common/http.h describes."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        super().__init__(process)
        self.port = self._read("port")

    def _read(self, name: str) -> int:
        output, errors = self.process.stdout, self.process.stderr
        assert output and errors
        if not select.select([output], [], [], PATIENCE_SECONDS)[0]:
            raise Failed(f"the server did not give its {name}")
        if not (line := output.readline()):
            raise explain_exit(self.process.wait(), errors.read())
        return int(parse_metrics(line)[name])

    def requests(self) -> int:
        assert self.process.stdin
        if self.process.poll() is None:
            os.write(self.process.stdin.fileno(), b"\n")
        return self._read("requests")


@contextmanager
def started(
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


def allow_descriptors(connections: int) -> None:
    count = connections + SPARE_DESCRIPTORS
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


def await_steady_load(server: Counted, load: subprocess.Popen[str], connections: int) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while server.requests() < 2 * connections or server.descriptors() < connections:
        if load.poll() is not None:
            raise Failed(f"the load stopped early: {''.join(load.communicate()).strip()}")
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


@contextmanager
def _serving(program: Path, run: Run, seconds: float) -> Iterator[Server]:
    assert run.connections
    if not shutil.which("wrk"):
        raise Skipped("it needs wrk")
    allow_descriptors(run.connections)
    cpus = sorted(os.sched_getaffinity(0))[: run.workers]
    try:
        with started([str(program), *run.arguments()], cpus, environment(run, seconds)) as process:
            yield Server(process)
    except (OSError, http.client.HTTPException, subprocess.TimeoutExpired) as error:
        raise Failed(str(error)) from error


@contextmanager
def _loading(server: Server, run: Run) -> Iterator[subprocess.Popen[str]]:
    assert run.connections
    allowed = sorted(os.sched_getaffinity(0))
    cpus = allowed[run.workers :] or allowed
    options = [f"-t{min(len(cpus), 4)}", f"-c{run.connections}", "-d1h", "--timeout=10s"]
    with started(["wrk", *options, "--latency", f"http://{HOST}:{server.port}/"], cpus) as wrk:
        await_steady_load(server, wrk, run.connections)
        yield wrk


def sample_server(program: Path, run: Run, seconds: float) -> Metrics:
    """Checks a server's work, and gives its latency and memory under an unbroken load."""
    assert run.connections
    with _serving(program, run, seconds) as server:
        _check_reply(server.port)
        resident_before = server.resident_bytes()
        with _loading(server, run) as wrk:
            # Long enough for each connection to make several requests.
            time.sleep(seconds * max(3, run.connections / 1000))
            resident = server.resident_bytes() - resident_before
            p99 = _finish_load(server, wrk, run.connections)
    return {"p99": p99, "resident": resident / run.connections}


class Entrant:
    """A server whose load is stopped between its turns."""

    def __init__(self, server: Counted, load: subprocess.Popen[str], connections: int) -> None:
        self._server, self._load = server, load
        self.turn_seconds = max(SHORTEST_TURN_SECONDS, TURN_SECONDS_A_CONNECTION * connections)
        self._pause()
        self._requests_before = server.requests()
        self._cpu_ns = 0

    def _pause(self) -> None:
        self._load.send_signal(signal.SIGSTOP)
        time.sleep(self.turn_seconds / 16)  # for the server to answer what has been sent

    def take_turn(self) -> None:
        before = self._server.cpu_ns()
        self._load.send_signal(signal.SIGCONT)
        time.sleep(self.turn_seconds)
        self._pause()
        self._cpu_ns += self._server.cpu_ns() - before

    def cpu_a_request(self) -> float:
        requests = self._server.requests() - self._requests_before
        if requests == 0:
            raise Failed("a server stopped answering")
        return self._cpu_ns / requests


def take_turns(entrants: Sequence[Entrant], seconds: float) -> list[float]:
    for _ in range(math.ceil(seconds * LOAD_TO_SAMPLE_TIME / entrants[0].turn_seconds)):
        for entrant in random.sample(entrants, len(entrants)):
            entrant.take_turn()
    return [entrant.cpu_a_request() for entrant in entrants]


def compare_cpu(servers: Sequence[tuple[Path, Run]], seconds: float) -> list[float]:
    """Gives each server's CPU time a request.

    The machine's speed changes within a second by more than the servers differ. So all run at once,
    and are put under load one at a time, in short turns.
    """
    connections = max(run.connections or 0 for _, run in servers)
    with ExitStack() as stack:
        entrants = []
        for program, run in servers:
            server = stack.enter_context(_serving(program, run, seconds))
            wrk = stack.enter_context(_loading(server, run))
            entrants.append(Entrant(server, wrk, connections))
        costs = take_turns(entrants, seconds)
    return costs
