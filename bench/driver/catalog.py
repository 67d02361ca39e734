"""Every row of the suite, with its peers and its goals."""

from __future__ import annotations

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from goals import Ahead, Bound, Flat, Speedup
from model import FROM_C, NGINX, PLAIN, Effort, Goal, Http, Load, Row, Run

RUNTIMES = ("go", "tokio")
FIBER_PEERS = ("go", "tokio", "boost")
POOLS = ("tokio", "pool")
SERVERS = ("go", "tokio", "epoll", "libuv")
BACKENDS = ("epoll", "uring")

# These are the published method. Rows that name none of them have Effort's own defaults.
HEADLINE = Effort(15, 0.06)
FAR_APART = Effort(7, 0.06)  # where the lead is much more than the noise
WAKES = Effort(21, 0.6)  # a 99th percentile needs thousands of wakes in each sample
IDLING = Effort(7, 0.15)
READS = Effort(11, 0.1)
SERVING = Effort(7, 0.1)
CLIENTS = Effort(7, 1)  # one request from each of thousands takes a tenth of a second
AUDIENCE = Effort(11, 0.3)  # so that starting the subscribers is a small part
SLOW = Effort(3, 0.1)  # a sample takes a second or more
ONCE = Effort(1, 0.1)

# What a switch spends on carrying the fiber's floating-point modes and C++ exceptions.
OWN_STATE_NS = 4
MOST_WORKERS = 1024  # that the programs accept

STACKLESS_COST = 1.05
CXX_COST = 1.1
FLAT_POOL = 1.25
FLAT_TIME = 1.5  # ten times the units no longer fit the caches
FLAT_MEMORY = 1.1

PROMPT_US = 2000  # beside fibers that hold a worker for 200 µs at most
RESCUED_US = 10_000  # beside fibers that do not let go
# Each load with the limit on a probe's 99th percentile. Where a step takes a set time, the least
# progress is a quarter of what one worker can do.
LOADS = (
    (Load("idle", 0), PROMPT_US),
    (Load("fork-join", 1250), PROMPT_US),
    (Load("chains", 10_000), PROMPT_US),
    (Load("channels", 10_000), PROMPT_US),
    (Load("sockets", 1000), PROMPT_US),
    (Load("low-priority", 2500), PROMPT_US),
    (Load("computing", 5), RESCUED_US),
    (Load("blocking", 12.5), RESCUED_US),
)
# Where twill and Go are close, and the tail of one sample is mostly noise.
CLOSE_PROBES = {
    "timer/channels": Effort(21, 0.1),
    "request/idle": Effort(41, 0.1),
    "request/blocking": Effort(41, 0.1),
}


def _ahead(workers: int, at_one: float, at_two: float, switches: int = 0) -> tuple[Goal, ...]:
    """The goals are set for one and for two workers."""
    goal = Ahead(at_one if workers == 1 else at_two, allowance_ns=switches * OWN_STATE_NS)
    return (goal,) if workers <= 2 else ()


def _realistic(counts: Sequence[int]) -> Iterator[Row]:
    for name, at_one, at_two in (
        ("timed-round-trip", 3, 4),
        ("rendezvous", 3, 4),
        ("ask", 1.5, 2.5),
        ("select/16", 1.5, 3),
        ("waves", 1.5, 2),
        ("first-wave", 1.2, 1.2),
        ("short-connections", 1, 1),
        ("held-lock", 1, 1),
        ("large-items", 1, 1),
        ("deep-waits", 1, 1),
    ):
        workload, param = ("select-messages", 16) if name == "select/16" else (name, None)
        peers = ("go",) if name == "first-wave" else RUNTIMES
        for workers in counts:
            run = Run(workload, workers, param, HEADLINE)
            yield Row("realistic", name, run, peers, _ahead(workers, at_one, at_two))


def _core(counts: Sequence[int]) -> Iterator[Row]:
    # Each with its goals on one and on two workers, and the switches in one operation.
    workloads: list[tuple[str, int | None, float, float, int]] = [
        ("yield", None, 5, 5, 1),
        ("spawn", None, 5, 4, 1),
        ("skynet", None, 7, 7, 1),
        ("ping-pong", None, 4, 5, 2),
        *(("many-to-many", pairs, 1.5, 1.5, 0) for pairs in (4, 16, 32)),
    ]
    for workload, param, at_one, at_two, switches in workloads:
        name = f"{workload}/{param}" if param else workload
        slow_peers = ("boost",) if workload == "skynet" else ()
        for workers in counts:
            run = Run(workload, workers, param, HEADLINE, sampled_once=slow_peers)
            yield Row("core", name, run, FIBER_PEERS, _ahead(workers, at_one, at_two, switches))


def _sync(counts: Sequence[int]) -> Iterator[Row]:
    near_floor = Ahead(1 / 1.1, ("atomics",))
    yield Row("sync", "mutex", Run("mutex", 1), (*FIBER_PEERS, "atomics"), (near_floor,))
    for workers in counts:
        if workers > 1:
            run = Run("mutex", workers, 64)
            yield Row("sync", "contended-mutex", run, FIBER_PEERS, _ahead(workers, 2, 2))
    for name in ("select", "rwlock", "semaphore", "scope"):
        for workers in counts:
            yield Row("sync", name, Run(name, workers), ("go",), _ahead(workers, 1, 1))


def _pool_row(name: str, run: Run, goal: Goal) -> Row:
    flat = (Flat(FLAT_POOL, (name, 2), "at 2 workers"),) if run.workers == 32 else ()
    return Row("pool", name, run, POOLS, (goal, *flat))


def _pool() -> Iterator[Row]:
    for workers in (1, 2, 4, 8, 16, 32):
        yield _pool_row("call", Run("call", workers, effort=FAR_APART), Ahead(1.5))
    for name, workload, burst in (
        ("post/paced", "post", 1),
        ("post/burst", "post", 256),
        ("fiber-call", "fiber-call", None),
        ("fiber-post/paced", "fiber-post", 1),
        ("fiber-post/burst", "fiber-post", 256),
    ):
        for workers in (2, 32):
            yield _pool_row(name, Run(workload, workers, burst, FAR_APART), Ahead(1, ("pool",)))


def _wake() -> Iterator[Row]:
    peers = (*RUNTIMES, "pool")
    for width in (4, 16, 32):
        yield Row("wake", f"fan-out/{width}", Run("fan-out", 2, width), peers, (Ahead(1),))
    for metric in ("median", "p99"):
        yield Row(
            "wake", f"wake/{metric}", Run("wake", 2, effort=WAKES), peers, (Ahead(1),), metric
        )
    yield Row("wake", "idle", Run("idle", 2, effort=IDLING), (), (Bound(0),), "cpu", "µs/s")
    trickle = Run("trickle", 2, effort=IDLING)
    yield Row("wake", "idle/trickle", trickle, peers, (Ahead(1, RUNTIMES),), "cpu", "µs/s")


def _latency() -> Iterator[Row]:
    median_goals = {"request/low-priority": (Flat(5, ("request/idle/median", 2), "when idle"),)}
    for probe in ("timer", "request"):
        for load, limit in LOADS:
            name = f"{probe}/{load.name}"
            run = Run(probe, 2, effort=CLOSE_PROBES.get(name, SLOW), load=load)
            for metric, goals in (
                ("median", median_goals.get(name, ())),
                ("p99", (Ahead(1, ("go",)), Bound(limit))),
            ):
                shown = metric == "p99" or name in ("request/idle", "request/low-priority")
                yield Row("latency", f"{name}/{metric}", run, RUNTIMES, goals, metric, "µs", shown)


def _parallel(counts: Sequence[int]) -> Iterator[Row]:
    for name, times in (("pipeline", 1.8), ("n-queens", 1.9)):
        for workers in counts:
            goals = (Speedup(times, (name, 1)),) if workers == 2 else ()
            yield Row("parallel", name, Run(name, workers), RUNTIMES, goals)


def _service(counts: Sequence[int]) -> Iterator[Row]:
    for workers in counts:
        run = Run("broadcast", workers, 10_000, AUDIENCE)
        yield Row(
            "service", "broadcast/10000", run, ("tokio",), (Ahead(1.5),) if workers == 2 else ()
        )
    for workers in counts[1:]:
        for name, times in (("even-loop", 1 / 1.1), ("uneven-loop", 1.0)):
            run = Run(name, workers, effort=HEADLINE)
            yield Row("service", name, run, ("openmp",), _ahead(workers, times, times))
    for name in ("spawn", "spawn-values", "scope", "ping-pong", "many-to-many"):
        run = Run(name, 1, effort=HEADLINE, cxx=True)
        yield Row("service", f"cxx/{name}", run, (FROM_C,), (Ahead(1 / CXX_COST),))


def _crowd(workload: str, size: int) -> Run:
    return Run(workload, 2, size, SLOW)


def _timers() -> Iterator[Row]:
    ahead = Ahead(2, ("go",))
    flat = Flat(FLAT_TIME, ("timeouts/100000", 2), "at 100,000")
    yield Row("timers", "timeouts/100000", _crowd("timeouts", 100_000), RUNTIMES, (ahead,))
    yield Row("timers", "timeouts/1000000", _crowd("timeouts", 1_000_000), RUNTIMES, (ahead, flat))


def _memory() -> Iterator[Row]:
    for run, peers, unit, goal in (
        (Run("unstarted", 1, 100_000, SLOW), RUNTIMES, "B", Bound(256)),
        (_crowd("parked", 100_000), RUNTIMES, "B", Bound(mmap.PAGESIZE + 512)),
        (Run("spike", 2, 100_000, ONCE), (), "% back", Bound(90, at_least=True)),
    ):
        yield Row("memory", f"{run.workload}/resident", run, peers, (goal,), "resident", unit)
        yield Row("memory", f"{run.workload}/page-tables", run, peers, (), "page-tables", unit)


def _idle_connections() -> Iterator[Row]:
    def row(name: str, run: Run, peers: tuple[str, ...] = (), *goals: Goal) -> Row:
        return Row("memory", f"idle-connection/{name}", run, peers, goals, "memory", "B")

    tcp = Run("keep-alive", 1, effort=SLOW, idle_connections=10_000)
    yield row("tcp", tcp, RUNTIMES, Bound(400))
    yield row("tcp/stream", replace(tcp, workload="keep-alive-stream"))
    yield row("tcp/parked", replace(tcp, workload="keep-alive-parked"))
    # Handshakes take seconds, and the figure hardly varies.
    tls = Run("keep-alive-tls", 1, effort=ONCE, idle_connections=2000, tls=True)
    yield row("tls", tls, (NGINX,), Ahead(1))


def _serve(connections: int, backend: str) -> Run:
    return Run("serve", 1, effort=SERVING, connections=connections, backend=backend)


def _io() -> Iterator[Row]:
    cheapest = Ahead(1, ("epoll", *RUNTIMES))
    for connections in (64, 10_000):
        for backend in BACKENDS:
            name, run = f"serve/{connections}/{backend}", _serve(connections, backend)
            yield Row("io", f"{name}/cpu", run, SERVERS, (cheapest,), "cpu")
            yield Row("io", f"{name}/p99", run, SERVERS, (Ahead(1, ("go",)),), "p99")
        run = replace(_serve(connections, "epoll"), workload="serve-stackless")
        level = Flat(STACKLESS_COST, (f"serve/{connections}/epoll/cpu", 1), "on a parked fiber")
        yield Row("io", f"serve/{connections}/stackless/cpu", run, (), (level,), "cpu")
    yield Row("io", "file-read", Run("file-read", 2, effort=READS), ("pool", "libuv"))
    for depth in (1, 32, 128):
        run = Run("direct-read", 1, depth, READS)
        yield Row("io", f"direct-read/{depth}", run, ("liburing",), (Ahead(0.9),))
    for writers in (1, 4, 16, 256):
        run = Run("group-commit", 1, writers, READS)
        yield Row("io", f"group-commit/{writers}", run, ("threads",), (Ahead(1),))


def _http() -> Iterator[Row]:
    def row(name: str, run: Run, peers: tuple[str, ...], *goals: Goal) -> Row:
        return Row("http", f"http/{name}", run, peers, goals, "cpu")

    both, level = ("go", NGINX), Ahead(1, (NGINX,))
    usual = Run("http", 1, effort=SERVING, connections=64, http=Http())
    goals = (Ahead(1.15, (NGINX,)), Ahead(2, ("go",)), Ahead(1 / 1.1, ("epoll",)))
    for connections in (64, 10_000):
        run = replace(usual, connections=connections)
        yield row(f"keep-alive/{connections}", run, (*both, "epoll"), *goals)
    yield row("pipelined/16", replace(usual, http=Http(pipelined=16)), both, Ahead(6, (NGINX,)))
    yield row("h2", replace(usual, connections=8, http=Http(streams=8)), (NGINX,), level)
    yield row("tls", replace(usual, tls=True), (NGINX,), level)
    yield row("file/64KiB", replace(usual, http=Http(file_size=64 << 10)), both, level)
    yield row("new-connection", replace(usual, http=Http(closes=True)), both, level)
    client = replace(usual, workload="http-client", http=Http(is_client=True))
    yield row("client", client, ("go",), Ahead(2, ("go",)))
    idle = Run("http", 1, effort=SLOW, idle_connections=10_000, http=Http())
    yield Row("http", "http/idle-connection", idle, both, (Bound(600),), "memory", "B")


def _libc() -> Iterator[Row]:
    clients = Run("hiredis", 1, 5000, CLIENTS, libc=True, redis=True)
    yield Row("libc", "hiredis/5000/cpu", clients, (PLAIN,), (Ahead(2),), "cpu")
    yield Row("libc", "pthread-mutex", Run("pthread-mutex", 1, libc=True), (PLAIN,))


def _growth() -> Iterator[Row]:
    for units, size, run, time_metric in (
        ("fibers", 100_000, _crowd("parked", 100_000), "ns"),
        ("waiters", 10_000, _crowd("waiters", 10_000), "ns"),
        ("timers", 100_000, _crowd("timeouts", 100_000), "ns"),
        *((f"connections/{each}", 1000, _serve(1000, each), "cpu") for each in BACKENDS),
    ):
        tenfold = size * 10
        grown = (
            replace(run, connections=tenfold) if run.connections else replace(run, param=tenfold)
        )
        for cost, metric, unit, limit in (
            ("time", time_metric, "ns", FLAT_TIME),
            ("memory", "resident", "B", FLAT_MEMORY),
        ):
            usual = Row("growth", f"{units}/{size}/{cost}", run, (), (), metric, unit)
            flat = Flat(limit, usual.key, f"at {size:,}")
            yield usual
            yield replace(usual, name=f"{units}/{tenfold}/{cost}", run=grown, goals=(flat,))


def _without_repeats(rows: Sequence[Row]) -> Iterator[Row]:
    """A figure that several rows share is published with the first."""
    seen: set[tuple[Run, str]] = set()
    for row in rows:
        yield replace(row, published=False) if (row.run, row.metric) in seen else row
        seen.add((row.run, row.metric))


def worker_counts(cpus: int) -> list[int]:
    """The powers of two below the number of CPUs, and that number."""
    most = min(cpus, MOST_WORKERS)
    return sorted({most, *(1 << power for power in range(most.bit_length()))})


def with_effort(rows: Sequence[Row], rounds: int | None, seconds: float | None) -> list[Row]:
    """The rows, with whichever of these is given in place of their own."""

    def changed(run: Run) -> Run:
        return replace(
            run, effort=Effort(rounds or run.effort.rounds, seconds or run.effort.seconds)
        )

    return [replace(row, run=changed(row.run)) for row in rows]


def all_rows(extra_workers: Sequence[int] = ()) -> list[Row]:
    """The suite. Rows that make sense at any worker count also appear at `extra_workers`."""
    counts = sorted({1, 2, *extra_workers})
    rows = [
        *_realistic(counts),
        *_core(counts),
        *_sync(counts),
        *_pool(),
        *_wake(),
        *_latency(),
        *_parallel(counts),
        *_service(counts),
        *_timers(),
        *_memory(),
        *_idle_connections(),
        *_io(),
        *_http(),
        *_libc(),
        *_growth(),
    ]
    return list(_without_repeats(rows))
