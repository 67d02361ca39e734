"""The `http` group: the CPU time that an HTTP server, or a client, spends on a request."""

from __future__ import annotations

import ctypes
import http.client
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from idle import make_certificate, trusting
from model import NGINX, TITLES, Failed, Http, Run, Skipped
from nginx import running_nginx
from process import PATIENCE_SECONDS, environment
from serve import BODY, HOST, Counted, Entrant, Server
from serve import allow_descriptors, await_steady_load, started, take_turns

FILE_NAME = "file.bin"
CIPHER = "TLS_AES_256_GCM_SHA384"  # OpenSSL's first choice, and so wrk's
PIPELINE = """
init = function() batch = string.rep(wrk.format(), {depth}) end
request = function() return batch end
"""


class Contest:
    """One row's contenders, all running, each beside the program that gives it work."""

    def __init__(self, stack: ExitStack, run: Run, nginx: Path | None) -> None:
        assert run.http and run.connections
        self._stack, self._run, self._nginx = stack, run, nginx
        self._http: Http = run.http
        self._connections: int = run.connections
        allowed = sorted(os.sched_getaffinity(0))
        self._own_cpus, self._other_cpus = allowed[:1], allowed[1:] or allowed
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._certificate = make_certificate(self._folder) if run.tls else None
        self._body = os.urandom(self._http.file_size) or BODY
        self._path = f"/{FILE_NAME}" if self._http.file_size else "/"
        (self._folder / FILE_NAME).write_bytes(self._body)
        self._reporters: list[subprocess.Popen[str]] = []

    def _start(self, contender: str, program: Path, **variables: str) -> Server:
        workload = "serve" if contender == "epoll" else self._run.workload
        env = {**environment(self._run, self._run.effort.seconds), **variables}
        return Server(
            self._stack.enter_context(started([str(program), workload, "1"], self._own_cpus, env))
        )

    def _start_nginx(self, cpus: Sequence[int]) -> Counted:
        if not self._nginx:
            raise Skipped("it needs nginx")
        return self._stack.enter_context(
            running_nginx(
                self._nginx,
                self._connections,
                cpus,
                certificate=self._certificate,
                root=self._folder,
                http2=self._http.streams > 0,
            )
        )

    def _start_server(self, contender: str, program: Path) -> Counted:
        if contender == NGINX:
            return self._start_nginx(self._own_cpus)
        certificate = {"BENCH_CERTIFICATE": str(self._certificate)} if self._certificate else {}
        return self._start(contender, program, BENCH_ROOT=str(self._folder), **certificate)

    def _load_command(self, port: int) -> list[str]:
        url = f"{'https' if self._certificate else 'http'}://{HOST}:{port}{self._path}"
        if self._http.streams:
            return ["h2load", f"-c{self._connections}", f"-m{self._http.streams}", url]
        options = [f"-t{min(len(self._other_cpus), 4)}", f"-c{self._connections}", "-d1h"]
        if self._http.closes:
            options += ["-H", "Connection: close"]
        if self._http.pipelined > 1:
            script = self._folder / "pipeline.lua"
            script.write_text(PIPELINE.format(depth=self._http.pipelined))
            options += ["-s", str(script)]
        return ["wrk", *options, f"--timeout={PATIENCE_SECONDS}s", url]

    def _check_http1(self, port: int) -> None:
        client = http.client.HTTPConnection(HOST, port, timeout=PATIENCE_SECONDS)
        with closing(client):
            client.connect()
            if self._certificate:
                client.sock = trusting(self._certificate).wrap_socket(
                    client.sock, server_hostname=HOST
                )
                if (cipher := client.sock.cipher()) and cipher[0] != CIPHER:
                    raise Failed(f"it chose {cipher[0]}, and not {CIPHER}")
            client.request("GET", self._path)
            reply = client.getresponse()
            if reply.status != 200 or reply.read() != self._body:
                raise Failed("its reply is wrong")

    def _check_http2(self, port: int) -> None:
        """h2load gives no account when it is interrupted, so a short run comes first."""
        count = 1000
        command = [*self._load_command(port), f"-n{count}"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        if f" {count} 2xx" not in done.stdout or f"({count * len(BODY)}) data" not in done.stdout:
            raise Failed(f"h2load reports:\n{done.stdout}{done.stderr}")

    def enter_server(self, contender: str, program: Path) -> Entrant:
        server = self._start_server(contender, program)
        command = self._load_command(server.port)
        if not shutil.which(command[0]):
            raise Skipped(f"it needs {command[0]}")
        if self._http.streams:
            self._check_http2(server.port)
            command += ["-D3600"]
        else:
            self._check_http1(server.port)
        load = self._stack.enter_context(started(command, self._other_cpus))
        if not self._http.streams:
            self._reporters.append(load)
        await_steady_load(server, load, 1 if self._http.closes else self._connections)
        return Entrant(server, load, self._connections)

    def enter_client(self, contender: str, program: Path) -> Entrant:
        """A client runs flat out, so it is its server that is stopped between turns."""
        server = self._start_nginx(self._other_cpus)
        client = self._start(contender, program, BENCH_PORT=str(server.port))
        await_steady_load(client, server.process, self._connections)
        return Entrant(client, server.process, self._connections)

    def check_reports(self) -> None:
        for wrk in self._reporters:
            # Only its main thread reports, and any thread may take a stopped process's signal.
            ctypes.CDLL(None).tgkill(wrk.pid, wrk.pid, signal.SIGINT)
            wrk.send_signal(signal.SIGCONT)
        for wrk in self._reporters:
            report = "".join(wrk.communicate(timeout=PATIENCE_SECONDS))
            if "requests in" not in report or "Socket errors" in report or "Non-2xx" in report:
                raise Failed(f"wrk reports:\n{report}")


@contextmanager
def _blaming(title: str) -> Iterator[None]:
    try:
        yield
    except (Failed, OSError, http.client.HTTPException, subprocess.TimeoutExpired) as error:
        raise Failed(f"{title}: {error}") from error


def compare_http(programs: dict[str, Path], run: Run, nginx: Path | None) -> list[float]:
    """Gives each contender's CPU time a request, taken in turns as serve.compare_cpu does."""
    assert run.http and run.connections
    allow_descriptors(run.connections)
    with ExitStack() as stack:
        contest = Contest(stack, run, nginx)
        enter = contest.enter_client if run.http.is_client else contest.enter_server
        entrants = []
        for contender, program in programs.items():
            with _blaming(TITLES[contender]):
                entrants.append(enter(contender, program))
        with _blaming("under load"):
            costs = take_turns(entrants, run.effort.seconds)
            contest.check_reports()
    return costs
