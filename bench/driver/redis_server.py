"""Samples of a program whose clients talk to a private Redis server on loopback."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from model import Failed, Run, Skipped
from process import PATIENCE_SECONDS, Metrics, environment, explain_exit, parse_metrics, patience
from serve import HOST, allow_descriptors, started

SPARE_CLIENTS = 10


def _await_listening(server: subprocess.Popen[str], port: int) -> None:
    give_up = time.monotonic() + PATIENCE_SECONDS
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        if server.poll() is not None:
            raise explain_exit(server.returncode, "".join(server.communicate()))
        if time.monotonic() > give_up:
            raise Failed("Redis does not start")
        time.sleep(0.01)


@contextmanager
def _running_redis(clients: int, cpus: Sequence[int]) -> Iterator[int]:
    """Gives its port."""
    found = shutil.which("redis-server") or shutil.which("redis-check-rdb")
    if not found:
        raise Skipped("it needs redis-tools")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as reservation:
        # The two are one program, which goes by the name that it is run under.
        program = Path(folder) / "redis-server"
        program.symlink_to(found)
        # Redis cannot pick a free port. This keeps one from others, and lets Redis listen on it.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        port = reservation.getsockname()[1]
        command = [
            *(str(program), "--bind", HOST, "--port", str(port), "--dir", folder, "--save", ""),
            *("--maxclients", str(clients + SPARE_CLIENTS), "--tcp-backlog", str(clients)),
        ]
        with started(command, cpus) as server:
            _await_listening(server, port)
            yield port


def sample_with_redis(program: Path, run: Run, seconds: float) -> Metrics:
    """The program has a CPU for each worker, and the server the others."""
    assert run.param
    allow_descriptors(run.param)
    cpus = sorted(os.sched_getaffinity(0))
    with _running_redis(run.param, cpus[run.workers :] or cpus) as port:
        env = {**environment(run, seconds), "BENCH_REDIS_PORT": str(port)}
        with started([str(program), *run.arguments()], cpus[: run.workers], env) as process:
            try:
                output, errors = process.communicate(timeout=patience(seconds))
            except subprocess.TimeoutExpired as error:
                raise Failed(f"still running after {error.timeout:.0f} s") from error
    if process.returncode != 0:
        raise explain_exit(process.returncode, errors)
    return parse_metrics(output)
