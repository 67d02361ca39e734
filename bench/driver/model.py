"""What is measured, and the figures that come of it."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field
from typing import Protocol

TWILL = "twill"
NGINX = "nginx"
PLAIN = "plain"
FROM_C = "c"

# Every contender's name on the command line and in JSON, and its title in tables.
TITLES = {
    TWILL: "twill",
    "go": "Go",
    "tokio": "Tokio",
    "boost": "Boost.Fiber",
    "pool": "locked pool",
    "atomics": "two atomics",
    "openmp": "OpenMP",
    "epoll": "bare epoll",
    "libuv": "libuv",
    "liburing": "raw liburing",
    "threads": "plain threads",
    NGINX: "nginx",
    PLAIN: "without twill-libc",
    FROM_C: "twill from C",
}

# Shown beside twill as a lower bound, but not a peer: it does not do the whole job.
FLOORS = ("atomics",)

LEAST_COST = 0.1  # what is left of a cost that is all allowance, so that it still has a ratio


class Skipped(Exception):
    """Something cannot run on this machine, for the reason given."""


class Failed(Exception):
    """A program did not build, crashed, hung or got a wrong result."""


@dataclass(frozen=True)
class Load:
    """The work that a latency probe runs beside."""

    name: str
    least_steps_a_second: float  # with fewer, the probe was not really under load


@dataclass(frozen=True)
class Effort:
    """How many samples make a figure, and the length of each."""

    rounds: int = 11
    seconds: float = 0.06


@dataclass(frozen=True)
class Http:
    """How a whole HTTP implementation is loaded. With the defaults, by keep-alive requests."""

    pipelined: int = 1  # requests that are sent together
    streams: int = 0  # if set, it is HTTP/2 with that many on each connection
    file_size: int = 0  # if set, the reply is a file
    closes: bool = False  # each connection makes one request
    is_client: bool = False  # the contender sends the requests, and nginx answers


@dataclass(frozen=True)
class Run:
    """One way to start a contender. Rows that share a run share its samples."""

    workload: str
    workers: int
    param: int | None = None
    effort: Effort = Effort()
    connections: int | None = None  # if set, the program is a server and wrk loads it
    idle_connections: int | None = None  # if set, it is a server and the driver connects to it
    tls: bool = False  # for the idle connections, and for `http`
    http: Http | None = None  # if set, twill's program is the one with libtwill-http
    libc: bool = False  # twill's program is the one that is linked with libtwill-libc
    cxx: bool = False  # twill's program is the one that is written with <twill.hpp>
    redis: bool = False  # the driver runs a server for `param` clients
    backend: str | None = None  # twill's TWILL_BACKEND
    load: Load | None = None  # if set, the workload is a latency probe
    sampled_once: tuple[str, ...] = ()  # peers that take seconds, and are far from the best

    def rounds_for(self, contender: str) -> int:
        return 1 if contender in self.sampled_once else self.effort.rounds

    def arguments(self) -> list[str]:
        return [str(part) for part in (self.workload, self.workers, self.param) if part is not None]


RowKey = tuple[str, int]


@dataclass(frozen=True)
class Row:
    """One line of a table: one metric of one run, for twill and some peers."""

    group: str
    name: str
    run: Run
    peers: tuple[str, ...]
    goals: tuple[Goal, ...] = ()
    metric: str = "ns"
    unit: str = "ns"
    published: bool = True  # whether the Markdown table has it

    @property
    def key(self) -> RowKey:
        return (self.name, self.run.workers)

    @property
    def rivals(self) -> tuple[str, ...]:
        """The peers that do the whole job. The bare loop parses no HTTP."""
        floors = (*FLOORS, "epoll") if self.run.http else FLOORS
        return tuple(peer for peer in self.peers if peer not in floors)

    @property
    def contenders(self) -> tuple[str, ...]:
        return (TWILL, *self.peers)


def paired_ratio(above: list[float], below: list[float]) -> float | None:
    """The median of each round's ratio, since the machine's speed changes between rounds."""
    pairs = list(zip(above, below))
    if not pairs or min(below) <= 0:
        return None
    return statistics.median(one / other for one, other in pairs)


@dataclass
class Results:
    """The samples of each row and contender, and the conditions that they were taken under."""

    conditions: dict[str, str]
    samples: dict[RowKey, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, key: RowKey, contender: str, value: float) -> None:
        self.samples.setdefault(key, {}).setdefault(contender, []).append(value)

    def of(self, key: RowKey, contender: str) -> list[float]:
        return self.samples.get(key, {}).get(contender, [])

    def median(self, key: RowKey, contender: str) -> float | None:
        samples = self.of(key, contender)
        return statistics.median(samples) if samples else None

    def spread(self, key: RowKey, contender: str) -> float | None:
        """Half the range of the samples, as a fraction of their median."""
        samples = self.of(key, contender)
        median = self.median(key, contender)
        if len(samples) < 2 or not median:
            return None
        return (max(samples) - min(samples)) / 2 / abs(median)

    def lead(self, row: Row, over: tuple[str, ...] = (), allowance: float = 0) -> float | None:
        """The cost of the best of `over`, or of all the peers, over twill's less `allowance`."""
        rivals = over or row.rivals
        own = self.of(row.key, TWILL)
        if allowance:
            own = [max(cost - allowance, LEAST_COST) for cost in own]
        leads = (paired_ratio(self.of(row.key, peer), own) for peer in rivals)
        return min((lead for lead in leads if lead is not None), default=None)


class Goal(Protocol):
    @property
    def baseline(self) -> RowKey | None:
        """Another row that has to be measured to judge this one."""

    def describe(self) -> str:
        """The goal in a few words."""

    def judge(self, row: Row, results: Results) -> Verdict | None:
        """None if a figure that it needs is missing."""


@dataclass(frozen=True)
class Verdict:
    met: bool
    reached: float
    is_ratio: bool = True
