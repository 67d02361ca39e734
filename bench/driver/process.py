"""Running a contender's program once."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from model import Failed, Run, Skipped

EXIT_SKIP = 77
PATIENCE_SECONDS = 60

Metrics = dict[str, float]


def environment(run: Run, seconds: float) -> dict[str, str]:
    backend = {"TWILL_BACKEND": run.backend} if run.backend else {}
    load = {"BENCH_LOAD": run.load.name} if run.load else {}
    return {**os.environ, "BENCH_SECONDS": f"{seconds:f}", **backend, **load}


def explain_exit(status: int, errors: str) -> Exception:
    if status == EXIT_SKIP:
        return Skipped(errors.strip())
    ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Failed(f"{ending}: {errors.strip()}" if errors.strip() else ending)


def parse_lines(output: str) -> list[tuple[str, float]]:
    try:
        return [(name, float(value)) for name, value in map(str.split, output.splitlines())]
    except ValueError as error:
        raise Failed(f"printed {output!r}, not lines of a name and a number") from error


def parse_metrics(output: str) -> Metrics:
    return dict(parse_lines(output))


def patience(seconds: float) -> float:
    return PATIENCE_SECONDS + 10 * seconds


def output_of(command: Sequence[str], run: Run, seconds: float) -> str:
    limit = patience(seconds)
    try:
        done = subprocess.run(
            command,
            env=environment(run, seconds),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired as error:
        raise Failed(f"still running after {limit:.0f} s") from error
    if done.returncode != 0:
        raise explain_exit(done.returncode, done.stderr)
    return done.stdout


def sample_program(program: Path, run: Run, seconds: float) -> Metrics:
    return parse_metrics(output_of([str(program), *run.arguments()], run, seconds))
