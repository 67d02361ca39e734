"""A private nginx: one process, on loopback, with all of its files in one folder."""

from __future__ import annotations

import http.client
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from model import Failed
from process import PATIENCE_SECONDS, explain_exit
from serve import BODY, HOST, SPARE_DESCRIPTORS, Counted, started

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
    keepalive_requests 1000000000;
    sendfile on;
    tcp_nopush on;
    server_tokens off;
    default_type text/plain;
    server {{
        listen {host}:{port} backlog=4096 {protocols};
        {tls}
        root "{root}";
        location = / {{ return 200 "{body}"; }}
    }}
    server {{
        listen {host}:{status_port};
        stub_status;
    }}
}}
"""
TLS = 'ssl_protocols TLSv1.3; ssl_certificate "{0}"; ssl_certificate_key "{0}";'


class Nginx(Counted):
    def __init__(self, process: subprocess.Popen[str], port: int, status_port: int) -> None:
        super().__init__(process)
        self.port, self._status_port = port, status_port

    def requests(self) -> int:
        client = http.client.HTTPConnection(HOST, self._status_port, timeout=PATIENCE_SECONDS)
        with closing(client):
            client.request("GET", "/")
            _accepted, _handled, requests = client.getresponse().read().splitlines()[2].split()
        return int(requests)


def _await_listening(process: subprocess.Popen[str], pid_file: Path) -> None:
    """nginx writes the file once its socket is open."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not pid_file.exists():
        if process.poll() is not None:
            raise explain_exit(process.returncode, process.communicate()[1])
        if time.monotonic() > give_up:
            raise Failed("it does not start")
        time.sleep(0.01)


def _reserve_port(stack: ExitStack) -> int:
    """nginx cannot pick a free port. This keeps one from others, and lets nginx listen on it."""
    reservation = stack.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((HOST, 0))
    return int(reservation.getsockname()[1])


@contextmanager
def running_nginx(
    program: Path,
    connections: int,
    cpus: Sequence[int],
    certificate: Path | None = None,
    root: Path | None = None,
    http2: bool = False,
) -> Iterator[Nginx]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        port, status_port = _reserve_port(stack), _reserve_port(stack)
        (folder / "nginx.conf").write_text(
            CONFIGURATION.format(
                # When few are free, it closes idle connections.
                slots=2 * connections + SPARE_DESCRIPTORS,
                host=HOST,
                port=port,
                status_port=status_port,
                protocols=f"{'ssl' if certificate else ''} {'http2' if http2 else ''}",
                tls=TLS.format(certificate) if certificate else "",
                root=root or folder,
                body=BODY.decode(),
            )
        )
        command = [str(program), "-p", str(folder), "-c", "nginx.conf", "-e", "stderr"]
        process = stack.enter_context(started(command, cpus))
        _await_listening(process, folder / "nginx.pid")
        yield Nginx(process, port, status_port)
