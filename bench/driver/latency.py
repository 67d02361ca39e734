"""Samples of a probe beside a load: the driver's end of what common/probe.h describes."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from model import Failed, Run
from process import Metrics, environment, explain_exit, output_of, parse_lines, patience
from serve import Server, started

PROBING_TO_SAMPLE_TIME = 10
GAP_NS = 1e6
STALL_NS = 100e6


def percentiles(latencies: Sequence[float]) -> Metrics:
    """The median and the 99th percentile, in microseconds.

    Probes go one at a time. A stalled one counts for each that it held up, or a probe starved for
    most of a sample would vanish among the quick ones before it.
    """
    if not latencies:
        raise Failed("it reports no probe")
    counted = sorted(
        latency
        for latency in latencies
        for _ in range(int(latency / GAP_NS) if latency >= STALL_NS else 1)
    )
    return {
        "median": counted[len(counted) // 2] / 1e3,
        "p99": counted[len(counted) * 99 // 100] / 1e3,
    }


def _output_with_client(program: Path, client: Path, run: Run, seconds: float) -> str:
    command, cpus = [str(program), *run.arguments()], sorted(os.sched_getaffinity(0))
    with started(command, cpus, environment(run, seconds)) as server:
        try:
            probes = output_of([str(client), str(Server(server).port)], run, seconds)
        except Failed as error:
            # A client fails when its server does, and the server knows why.
            server.kill()
            raise Failed(f"{error} {server.communicate()[1]}".strip()) from error
        try:
            output, errors = server.communicate(timeout=patience(seconds))
        except subprocess.TimeoutExpired as error:
            raise Failed("its load does not stop") from error
        if server.returncode != 0:
            raise explain_exit(server.returncode, errors)
    return probes + output


def sample_probe(program: Path, client: Path, run: Run, seconds: float) -> Metrics:
    assert run.load
    seconds *= PROBING_TO_SAMPLE_TIME
    if run.workload == "request":
        lines = parse_lines(_output_with_client(program, client, run, seconds))
    else:
        lines = parse_lines(output_of([str(program), *run.arguments()], run, seconds))
    steps = dict(lines).get("steps", 0)
    if steps < run.load.least_steps_a_second * seconds:
        raise Failed(f"its load made only {steps:.0f} steps in {seconds:g} s")
    return percentiles([value for name, value in lines if name == "latency"])
