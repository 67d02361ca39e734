"""Samples of what a server's idle connections cost it in memory. The driver is their client."""

from __future__ import annotations

import os
import shutil
import socket
import ssl
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from model import NGINX, Failed, Run, Skipped
from nginx import running_nginx
from process import PATIENCE_SECONDS, Metrics, environment
from serve import BODY, HOST, Counted, Process, Server, allow_descriptors, started

REQUEST = f"GET / HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()
WARM_UP_SHARE = 10  # one more connection in this many comes first, and bears the fixed costs
SETTLING_SECONDS = 0.1
RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # leaves no port in TIME_WAIT


def make_certificate(folder: Path) -> Path:
    """Returns a file that holds a self-signed ECDSA certificate for HOST, and its key."""
    if not shutil.which("openssl"):
        raise Skipped("it needs openssl")
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-")
    names = ("-subj", "/CN=bench", "-addext", f"subjectAltName=IP:{HOST}")
    made = subprocess.run(["openssl", "req", "-x509", *key, *names], capture_output=True, text=True)
    if made.returncode != 0:
        raise Failed(f"openssl: {made.stderr.strip()}")
    path = folder / "server.pem"
    path.write_text(made.stdout)
    return path


def trusting(certificate: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certificate)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    return context


def _ask(connection: socket.socket) -> None:
    connection.sendall(REQUEST)
    reply = b""
    while not reply.endswith(BODY) and (more := connection.recv(4096)):
        reply += more
    if not reply.startswith(b"HTTP/1.1 200 ") or not reply.endswith(b"\r\n\r\n" + BODY):
        raise Failed(f"the server's reply is {reply!r}")


def _connect(port: int, tls: ssl.SSLContext | None) -> socket.socket:
    with ExitStack() as unless_it_works:
        plain = unless_it_works.enter_context(socket.socket())
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.settimeout(PATIENCE_SECONDS)
        plain.connect((HOST, port))
        connection = tls.wrap_socket(plain, server_hostname=HOST) if tls else plain
        unless_it_works.pop_all()
    return connection


def _growth(server: Process, port: int, count: int, tls: ssl.SSLContext | None) -> float:
    with ExitStack() as stack:
        connections: list[socket.socket] = []

        def memory_with_more(more: int) -> int:
            for _ in range(more):
                connections.append(stack.enter_context(_connect(port, tls)))
                _ask(connections[-1])
            time.sleep(SETTLING_SECONDS)
            return server.memory_bytes()

        before = memory_with_more(count // WARM_UP_SHARE)
        growth = memory_with_more(count) - before
        if server.descriptors() < len(connections):
            raise Failed("the server does not keep its connections open")
        for connection in connections[::WARM_UP_SHARE]:
            _ask(connection)  # an idle connection still has to work
    return growth / count


@contextmanager
def _running(program: Path, run: Run, certificate: Path | None) -> Iterator[Counted]:
    env = environment(run, run.effort.seconds)
    if certificate:
        env["BENCH_CERTIFICATE"] = str(certificate)
    with started([str(program), *run.arguments()], sorted(os.sched_getaffinity(0)), env) as process:
        yield Server(process)


def sample_idle(contender: str, program: Path, run: Run) -> Metrics:
    assert run.idle_connections
    count = run.idle_connections
    allow_descriptors(count + count // WARM_UP_SHARE)
    with tempfile.TemporaryDirectory() as folder:
        certificate = make_certificate(Path(folder)) if run.tls else None
        running = (
            running_nginx(program, count, sorted(os.sched_getaffinity(0)), certificate)
            if contender == NGINX
            else _running(program, run, certificate)
        )
        with running as server:
            try:
                tls = trusting(certificate) if certificate else None
                return {"memory": _growth(server, server.port, count, tls)}
            except OSError as error:
                # A client fails when its server does, and the server knows why.
                raise Failed(f"{error} {server.last_words()}".strip()) from error
