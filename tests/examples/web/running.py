"""Starts the example on a loopback port, and other programs against it."""

import http.client
import os
import re
import select
import shutil
import subprocess
import unittest
from pathlib import Path

PATIENCE = 60  # seconds
PROGRAM = Path(os.environ["TWILL_EXAMPLES"]) / "web"
HOST = "127.0.0.1"


def need(program: str) -> str:
    if found := shutil.which(program):
        return found
    raise unittest.SkipTest(f"it needs {program}")


def run(program: str, *arguments: str | Path, given: bytes = b"") -> bytes:
    """Returns the output of a program that has to succeed."""
    command = [need(program), *arguments]
    done = subprocess.run(command, input=given, capture_output=True, timeout=PATIENCE)
    if done.returncode != 0:
        raise AssertionError(f"{command} ended with {done.returncode}: {done.stderr!r}")
    return done.stdout


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """Returns a self-signed certificate for HOST, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    kind = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    names = ("-subj", "/CN=web", "-addext", f"subjectAltName=IP:{HOST}")
    run("openssl", "req", "-x509", *kind, *names, "-out", certificate, "-keyout", key)
    return certificate, key


class Web:
    """On leaving a `with`, it is stopped and has to end well."""

    def __init__(self, *options: str | Path) -> None:
        command = [str(PROGRAM), f"{HOST}:0", *map(str, options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        output = self.process.stdout
        assert output
        with output:
            line = output.readline() if select.select([output], [], [], PATIENCE)[0] else ""
        greeting = re.fullmatch(r"listening on (127\.0\.0\.1:(\d+))\n", line)
        if not greeting:
            self.process.kill()
            raise AssertionError(f"it printed {line!r}, and ended with {self.process.wait()}")
        self.address, self.port = greeting[1], int(greeting[2])
        self.url = f"{'https' if '--cert' in options else 'http'}://{self.address}"

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(HOST, self.port, timeout=PATIENCE)

    def wait(self) -> int:
        try:
            return self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def __enter__(self) -> "Web":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        if status := self.wait():
            raise AssertionError(f"it ended with status {status}")
