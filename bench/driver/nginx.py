"""A private nginx: one process, on a loopback port, with all of its files in one folder."""

from __future__ import annotations

import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from model import Failed
from process import PATIENCE_SECONDS, explain_exit
from serve import BODY, HOST, Process, started

# Without a master, the one process is the worker, and ending it leaves nothing behind.
CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections {slots}; }}
http {{
    access_log off;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    keepalive_timeout 60s;
    server {{
        listen {host}:{port} ssl;
        ssl_protocols TLSv1.3;
        ssl_certificate "{certificate}";
        ssl_certificate_key "{certificate}";
        return 200 "{body}";
    }}
}}
"""


def _await_listening(process: subprocess.Popen[str], pid_file: Path) -> None:
    """nginx writes the file once its socket is open."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not pid_file.exists():
        if process.poll() is not None:
            raise explain_exit(process.returncode, process.communicate()[1])
        if time.monotonic() > give_up:
            raise Failed("it does not start")
        time.sleep(0.01)


@contextmanager
def running_nginx(
    program: Path, certificate: Path, connections: int
) -> Iterator[tuple[Process, int]]:
    """Gives the process and its port. It keeps its files beside the certificate."""
    folder = certificate.parent
    with socket.socket() as reservation:
        # nginx cannot pick a free port. This keeps one from others, and lets nginx listen on it.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        port = reservation.getsockname()[1]
        (folder / "nginx.conf").write_text(
            CONFIGURATION.format(
                slots=2 * connections,  # when few are free, it closes idle connections
                host=HOST,
                port=port,
                certificate=certificate,
                body=BODY.decode(),
            )
        )
        command = [str(program), "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        with started(command, sorted(os.sched_getaffinity(0))) as process:
            _await_listening(process, folder / "nginx.pid")
            yield Process(process), port
