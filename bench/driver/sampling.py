"""Takes the samples, interleaved so that a change in the machine's mood touches all alike."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from contenders import CLIENT, CMAKE_PEER_PACKAGES, Program, stand_in
from idle import sample_idle
from latency import sample_probe
from model import NGINX, TITLES, TWILL, Failed, Results, Row, Run, Skipped
from process import sample_program
from redis_server import sample_with_redis
from serve import compare_cpu, sample_server
from web import compare_http


@dataclass
class Cell:
    """One contender's run, and the rows that its samples feed."""

    contender: str
    run: Run
    rows: list[Row] = field(default_factory=list)
    abandoned: bool = False

    def __str__(self) -> str:
        extras = [f"{self.run.connections} connections"] if self.run.connections else []
        extras += [f"TWILL_BACKEND={self.run.backend}"] if self.run.backend else []
        extras += [f"BENCH_LOAD={self.run.load.name}"] if self.run.load else []
        return ", ".join([f"{TITLES[self.contender]}: {' '.join(self.run.arguments())}", *extras])


def _peers_run(row: Row) -> Run:
    return replace(row.run, backend=None)


def _contests(rows: Sequence[Row], programs: dict[str, Program]) -> list[list[Cell]]:
    """Groups the cells whose figures are compared, so that they run back to back."""
    by_key = {row.key: row for row in rows}
    hosts = {
        _peers_run(row): _peers_run(by_key[goal.baseline])
        for row in rows
        for goal in row.goals
        if goal.baseline in by_key
    }

    def host_of(run: Run) -> Run:
        """A baseline may have a baseline of its own."""
        return run if hosts.get(run, run) == run else host_of(hosts[run])

    contests: dict[Run, dict[tuple[str, Run], Cell]] = {}
    for row in rows:
        cells = contests.setdefault(host_of(_peers_run(row)), {})
        for contender in row.contenders:
            if contender in programs:
                run = row.run if contender == TWILL else _peers_run(row)
                cells.setdefault((contender, run), Cell(contender, run)).rows.append(row)
    return [
        sorted(cells.values(), key=lambda cell: list(TITLES).index(cell.contender))
        for cells in contests.values()
        if cells
    ]


def _schedule(contests: list[list[Cell]], rounds: int) -> Iterator[tuple[int, Cell, list[Cell]]]:
    """Gives the round, a cell, and with a contest's last cell all that ran in that round."""
    for index in range(rounds):
        for cells in contests:
            first = index % len(cells)  # nobody always goes first
            due = [
                cell
                for cell in cells[first:] + cells[:first]
                if index < cell.run.rounds_for(cell.contender)
            ]
            for cell in due:
                yield index + 1, cell, due if cell is due[-1] else []


class Progress:
    """A status line on a terminal, and elsewhere a line for each round."""

    def __init__(self, steps: int, rounds: int) -> None:
        self._steps, self._rounds = steps, rounds
        self._done = self._round = 0
        self._start = time.monotonic()
        self._live = sys.stderr.isatty()

    def step(self, round_number: int, cell: Cell) -> None:
        status = (
            f"{100 * self._done // self._steps:3}% {time.monotonic() - self._start:4.0f} s"
            f"  round {round_number}/{self._rounds}"
        )
        if self._live:
            line = f"{status}  {cell}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r\033[K{line}", end="", file=sys.stderr, flush=True)
        elif round_number != self._round:
            print(status, file=sys.stderr)
        self._done, self._round = self._done + 1, round_number

    def clear(self) -> None:
        if self._live:
            print("\r\033[K", end="", file=sys.stderr, flush=True)

    def say(self, message: str) -> None:
        self.clear()
        print(message, file=sys.stderr)


def _is_server_cpu(row: Row) -> bool:
    return bool(row.run.connections) and row.metric == "cpu"


def _program(cell: Cell, programs: dict[str, Program]) -> Path:
    name = stand_in(cell.run) if cell.contender == TWILL else cell.contender
    if name not in programs:
        raise Skipped(f"it needs {CMAKE_PEER_PACKAGES[name]}")
    return programs[name].path


def _sample(cell: Cell, programs: dict[str, Program], results: Results) -> None:
    program, seconds = _program(cell, programs), cell.run.effort.seconds
    if cell.run.load:
        metrics = sample_probe(program, programs[CLIENT].path, cell.run, seconds)
    elif cell.run.idle_connections:
        metrics = sample_idle(cell.contender, program, cell.run)
    elif cell.run.redis:
        metrics = sample_with_redis(program, cell.run, seconds)
    elif cell.run.http:
        return  # _compare_servers checks it and measures it
    elif cell.run.connections:
        metrics = sample_server(program, cell.run, seconds)
    else:
        metrics = sample_program(program, cell.run, seconds)
    for row in cell.rows:
        if _is_server_cpu(row):
            continue
        if row.metric not in metrics:
            raise Failed(f"it does not report {row.metric}")
        results.add(row.key, cell.contender, metrics[row.metric])


def _compare_servers(cells: list[Cell], programs: dict[str, Program], results: Results) -> None:
    seconds = max(cell.run.effort.seconds for cell in cells)
    if cells[0].run.http:
        paths = {cell.contender: _program(cell, programs) for cell in cells}
        costs = compare_http(
            paths, cells[0].run, programs[NGINX].path if NGINX in programs else None
        )
    else:
        costs = compare_cpu([(_program(cell, programs), cell.run) for cell in cells], seconds)
    for cell, cost in zip(cells, costs):
        for row in filter(_is_server_cpu, cell.rows):
            results.add(row.key, cell.contender, cost)


def take_samples(rows: Sequence[Row], programs: dict[str, Program], results: Results) -> list[str]:
    """Fills in `results` and returns what went wrong. An interrupt keeps what has been measured."""
    rounds = max(row.run.effort.rounds for row in rows)
    schedule = list(_schedule(_contests(rows, programs), rounds))
    progress = Progress(len(schedule), rounds)
    failures = []

    @contextmanager
    def attempt(title: str, cells: list[Cell]) -> Iterator[None]:
        try:
            yield
            return
        except Skipped as reason:
            progress.say(f"Skipping {title}: {reason}")
        except Failed as error:
            failures.append(f"{title}: {error}")
            progress.say(f"FAILED {failures[-1]}")
        for each in cells:
            each.abandoned = True

    for round_number, cell, contest in schedule:
        progress.step(round_number, cell)
        try:
            with attempt(str(cell), [cell]):
                if not cell.abandoned:
                    _sample(cell, programs, results)
            servers = [
                each
                for each in contest
                if not each.abandoned and any(map(_is_server_cpu, each.rows))
            ]
            with attempt(f"the CPU time in {cell.rows[0].name}", servers):
                if servers:
                    _compare_servers(servers, programs, results)
        except KeyboardInterrupt:
            failures.append("interrupted")
            break
    progress.clear()
    return failures
