"""Tests of the driver, with shell scripts in place of the contenders."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import record
from catalog import all_rows, with_effort, worker_counts
from chart import draw_chart
from contenders import CLIENT, TWILL_CXX, TWILL_LIBC, Program
from goals import Flat
from latency import percentiles
from model import Effort, Failed, Results, Row, RowKey
from published import format_markdown
from sampling import take_samples
from table import format_results

ROWS = {row.key: row for row in all_rows()}

# Keeps 64 KiB for each connection, or with HANG_UP closes it after one reply.
IDLE_SERVER = """
import os, selectors, socket
listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1], flush=True)
ready = selectors.DefaultSelector()
ready.register(listener, selectors.EVENT_READ)
while True:
    for key, _ in ready.select():
        if key.fileobj is listener:
            ready.register(listener.accept()[0], selectors.EVENT_READ, b"x" * 65536)
            continue
        key.fileobj.recv(1024)
        key.fileobj.send(b"HTTP/1.1 200 OK\\r\\n\\r\\nHello, world!")
        if "HANG_UP" in os.environ:
            ready.unregister(key.fileobj).fileobj.close()
"""


def results_of(medians: dict[RowKey, dict[str, float]]) -> Results:
    samples = {key: {name: [cost] for name, cost in row.items()} for key, row in medians.items()}
    return Results({"machine": "<a & b>"}, samples)


def verdicts(key: RowKey, results: Results) -> list[bool | None]:
    judged = (goal.judge(ROWS[key], results) for goal in ROWS[key].goals)
    return [verdict.met if verdict else None for verdict in judged]


class GoalTest(unittest.TestCase):
    def test_rows_are_distinct_and_their_baselines_exist(self) -> None:
        self.assertEqual(len(ROWS), len(all_rows()))
        baselines = {goal.baseline for row in ROWS.values() for goal in row.goals}
        self.assertEqual(baselines - set(ROWS), {None})

    def test_the_lead_is_over_the_fastest_peer(self) -> None:
        key = ("rendezvous", 1)
        for tokio, met in ((30, True), (29, False)):
            results = results_of({key: {"twill": 10, "go": 100, "tokio": tokio}})
            self.assertEqual(verdicts(key, results), [met])

    def test_the_allowance_for_switches_changes_the_verdict_and_not_the_lead(self) -> None:
        key = ("ping-pong", 1)
        for own, met in ((5, True), (40, True), (41, False)):
            results = results_of({key: {"twill": own, "go": 128}})
            self.assertEqual(verdicts(key, results), [met])
            self.assertEqual(results.lead(ROWS[key]), 128 / own)

    def test_a_stackless_request_is_judged_against_a_parked_one(self) -> None:
        key, parked = ("serve/64/stackless/cpu", 1), ("serve/64/epoll/cpu", 1)
        for cost, met in ((105, True), (106, False)):
            results = results_of({parked: {"twill": 100}, key: {"twill": cost}})
            self.assertEqual(verdicts(key, results), [met])

    def test_a_change_of_speed_between_neighbours_spoils_only_its_own_round(self) -> None:
        key = ("yield", 1)
        results = Results({}, {key: {"twill": [10, 20, 20], "go": [60, 60, 120]}})
        self.assertEqual(results.lead(ROWS[key]), 6)

    def test_a_goal_without_its_figures_is_not_judged(self) -> None:
        key = ("call", 32)
        self.assertEqual(verdicts(key, results_of({key: {"twill": 10}})), [None, None])

    def test_the_floor_is_not_a_peer(self) -> None:
        key = ("mutex", 1)
        results = results_of({key: {"twill": 6, "go": 12, "atomics": 5}})
        self.assertEqual(results.lead(ROWS[key]), 2)
        self.assertEqual(verdicts(key, results), [False])

    def test_growth_and_speedup_compare_twill_with_itself(self) -> None:
        for cost, met in ((110, True), (130, False)):
            results = results_of({("call", 2): {"twill": 100}, ("call", 32): {"twill": cost}})
            self.assertEqual(verdicts(("call", 32), results), [None, met])
            results = results_of(
                {("pipeline", 1): {"twill": 200}, ("pipeline", 2): {"twill": cost}}
            )
            self.assertEqual(verdicts(("pipeline", 2), results), [met])

    def test_a_probe_is_judged_against_go_and_its_loads_limit(self) -> None:
        for load, met in (("fork-join", False), ("blocking", True)):
            key = (f"timer/{load}/p99", 2)
            results = results_of({key: {"twill": 3000, "go": 4000, "tokio": 1000}})
            self.assertEqual(verdicts(key, results), [True, met])

    def test_a_request_beside_low_priority_work_is_judged_against_an_idle_one(self) -> None:
        key = ("request/low-priority/median", 2)
        for cost, met in ((100, True), (101, False)):
            results = results_of({("request/idle/median", 2): {"twill": 20}, key: {"twill": cost}})
            self.assertEqual(verdicts(key, results), [met])


class CatalogTest(unittest.TestCase):
    def test_worker_counts_double_up_to_the_number_of_cpus(self) -> None:
        self.assertEqual(worker_counts(1), [1])
        self.assertEqual(worker_counts(8), [1, 2, 4, 8])
        self.assertEqual(worker_counts(12), [1, 2, 4, 8, 12])

    def test_further_worker_counts_have_no_goal(self) -> None:
        asks = [row for row in all_rows(worker_counts(6)) if row.name == "ask"]
        goals = {row.run.workers: len(row.goals) for row in asks}
        self.assertEqual(goals, {1: 1, 2: 1, 4: 0, 6: 0})

    def test_an_option_replaces_only_its_own_part_of_the_effort(self) -> None:
        row = ROWS["wake/p99", 2]
        self.assertEqual(with_effort([row], None, None), [row])
        [changed] = with_effort([row], 2, None)
        self.assertEqual(changed.run.effort, Effort(2, row.run.effort.seconds))


class MarkdownTest(unittest.TestCase):
    def test_one_table_has_the_groups_and_the_best_other_peer_but_no_goals(self) -> None:
        results = results_of(
            {
                ("mutex", 1): {"twill": 6, "go": 12, "boost": 18, "atomics": 5},
                ("file-read", 2): {"twill": 10, "pool": 30, "libuv": 20},
            }
        )
        text = format_markdown([ROWS[key] for key in results.samples], results)
        self.assertEqual(
            text.split("\n\n")[0].splitlines()[2:],
            [
                "| **sync** |  |  |  |  |  |  |  |",
                "| mutex | 1 | ns | 6.00 | 12.0 | – | Boost.Fiber 18.0 | 2.00× |",
                "| **io** |  |  |  |  |  |  |  |",
                "| file-read | 2 | ns | 10.0 |  |  | libuv 20.0 | 2.00× |",
            ],
        )
        self.assertNotIn("goal", text.lower())

    def test_most_medians_and_repeated_figures_are_left_out(self) -> None:
        text = format_markdown(all_rows(), results_of({}))
        names = {line.split()[1] for line in text.splitlines() if line.startswith("|")}
        medians = {name for name in names if name.endswith("/median")} - {"wake/median"}
        self.assertEqual(medians, {"request/idle/median", "request/low-priority/median"})
        self.assertIn("fibers/1000000/memory", names)
        self.assertNotIn("fibers/100000/memory", names)
        self.assertNotIn("connections/epoll/10000/time", names)


class PercentileTest(unittest.TestCase):
    def test_a_slow_probe_counts_once(self) -> None:
        self.assertEqual(percentiles([50e6] + [1e3] * 199), {"median": 1, "p99": 1})
        self.assertEqual(percentiles([50e6] * 2 + [1e3] * 198), {"median": 1, "p99": 50_000})

    def test_a_starved_probe_outweighs_the_quick_ones_before_it(self) -> None:
        self.assertEqual(percentiles([1e3] * 400 + [1e9]), {"median": 1e6, "p99": 1e6})

    def test_a_sample_needs_a_probe(self) -> None:
        self.assertRaises(Failed, percentiles, [])


class RunTest(unittest.TestCase):
    row = ROWS["rendezvous", 1]
    rounds: int | None = 2

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def sample(self, *others: Row, **scripts: str) -> tuple[Results, list[str]]:
        programs = {name: Program(self.folder / name, "") for name in scripts}
        for name, program in programs.items():
            program.path.write_text(
                f'#!/bin/sh\necho {name} >>"${{0%/*}}/order"\n{scripts[name]}\n'
            )
            program.path.chmod(0o700)
        results, rows = results_of({}), with_effort([self.row, *others], self.rounds, 0.01)
        with contextlib.redirect_stderr(io.StringIO()):
            return results, take_samples(rows, programs, results)

    def test_contenders_take_turns(self) -> None:
        results, failures = self.sample(twill="echo ns 2", go="echo ns 30")
        order = (self.folder / "order").read_text().split()
        self.assertEqual(order, ["twill", "go", "go", "twill"])
        self.assertEqual((results.lead(self.row), failures), (15, []))

    def test_a_row_runs_next_to_its_baseline(self) -> None:
        calls = (ROWS["call", workers] for workers in (2, 4, 32))
        self.sample(*calls, twill='echo "$2" >>"${0%/*}/workers"; echo ns 2')
        self.assertEqual((self.folder / "workers").read_text().split()[:4], ["1", "2", "32", "4"])

    def test_a_row_runs_next_to_its_baselines_baseline(self) -> None:
        self.row, middle = ROWS["call", 2], ROWS["call", 32]
        onward = (Flat(1, middle.key, ""),)
        last = replace(ROWS["call", 8], goals=onward)
        script = 'echo "$2" >>"${0%/*}/workers"; echo ns 2'
        self.rounds = 1
        self.sample(ROWS["call", 4], middle, last, twill=script)
        self.assertEqual((self.folder / "workers").read_text().split(), ["2", "32", "8", "4"])

    def test_each_row_gets_its_own_number_of_rounds(self) -> None:
        slow = ROWS["timeouts/100000", 2]
        self.rounds = None
        results, _ = self.sample(slow, twill="echo ns 2")
        for row in (self.row, slow):
            self.assertEqual(len(results.of(row.key, "twill")), row.run.effort.rounds)

    def test_idle_connections_are_weighed_and_must_stay_open(self) -> None:
        row = ROWS["idle-connection/tcp", 1]
        self.row = replace(row, run=replace(row.run, idle_connections=200))
        (self.folder / "server.py").write_text(IDLE_SERVER)
        server = f'exec "{sys.executable}" "${{0%/*}}/server.py"'
        self.rounds = 1
        results, failures = self.sample(twill=server, go=f"export HANG_UP=1; {server}")
        [memory] = results.of(row.key, "twill")
        self.assertAlmostEqual(memory, 65536, delta=16384)
        self.assertEqual(
            failures, ["Go: keep-alive 1: the server does not keep its connections open"]
        )

    def test_the_tls_row_is_skipped_without_the_add_on(self) -> None:
        self.row = ROWS["idle-connection/tls", 1]
        results, failures = self.sample(twill="exit 1")
        self.assertEqual((results.samples, failures), ({}, []))

    def test_the_libc_rows_run_the_program_that_has_the_library(self) -> None:
        self.row = ROWS["pthread-mutex", 1]
        results, failures = self.sample(
            twill="exit 1", plain="echo ns 4", **{TWILL_LIBC: "echo ns 8"}
        )
        self.assertEqual((results.lead(self.row), failures), (0.5, []))

    def test_the_cxx_rows_run_the_cxx_program_beside_the_c_one(self) -> None:
        self.row = ROWS["cxx/spawn", 1]
        results, failures = self.sample(twill="exit 1", c="echo ns 4", **{TWILL_CXX: "echo ns 8"})
        self.assertEqual((results.lead(self.row), failures), (0.5, []))

    def test_a_crash_or_nonsense_fails_and_a_skip_does_not(self) -> None:
        self.row = ROWS["yield", 1]
        results, failures = self.sample(
            twill="echo ns 2; exit 1", go="echo fast", tokio="exit 77", boost="echo other 1"
        )
        self.assertEqual(results.samples, {})
        self.assertEqual([text.split(":")[0] for text in failures], ["twill", "Go", "Boost.Fiber"])

    def test_a_probe_fails_if_its_load_makes_too_little_progress(self) -> None:
        self.row = ROWS["timer/chains/p99", 2]
        probe = '[ "$BENCH_LOAD" = chains ] && echo latency 7000; echo steps'
        results, failures = self.sample(twill=f"{probe} 99999", go=f"{probe} 9", **{CLIENT: ""})
        self.assertEqual(results.samples, {self.row.key: {"twill": [7, 7]}})
        self.assertEqual(
            failures, ["Go: timer 2, BENCH_LOAD=chains: its load made only 9 steps in 0.1 s"]
        )

    def test_the_client_times_requests_and_its_server_must_end_well(self) -> None:
        self.row = ROWS["request/idle/median", 2]
        os.mkfifo(self.folder / "call")
        server = 'echo port 3000; cat "${0%/*}/call"'
        results, failures = self.sample(
            twill=server,
            go=f"{server}; exit 1",
            tokio="echo broken >&2; exit 1",
            **{CLIENT: 'echo latency "$1"; echo steps 0 >"${0%/*}/call"'},
        )
        self.assertEqual(results.samples, {self.row.key: {"twill": [3, 3]}})
        self.assertEqual([text.split(": ")[-1] for text in failures], ["exit status 1", "broken"])

    def test_saved_results_give_the_same_table(self) -> None:
        results, _ = self.sample(twill="echo ns 10", go="echo ns 30")
        record.save(self.folder / "saved", [self.row], results, ["a failure"])
        self.assertEqual(record.load(self.folder / "saved"), (results, ["a failure"]))
        self.assertIn(
            "rendezvous 1 ns 10.0 ±0% 30.0 ±0% 3.00× ≥ 3× best peer: met (3.00×)",
            " ".join(format_results([self.row], results).split()),
        )
        self.assertRaises(Failed, record.load, self.folder / "order")

    def test_merged_files_give_each_row_whole_from_the_last_that_has_it(self) -> None:
        ask, waves = ROWS["ask", 1], ROWS["waves", 1]
        first = results_of({ask.key: {"twill": 1, "go": 2}, waves.key: {"twill": 3}})
        second = results_of({ask.key: {"twill": 4}})
        first.conditions["samples"], second.conditions["samples"] = "-r 3", "-r 5"
        record.save(self.folder / "first", [ask, waves], first, ["one"])
        record.save(self.folder / "second", [ask], second, ["two"])
        merged, failures = record.load_merged([self.folder / "first", self.folder / "second"])
        self.assertEqual(merged.samples, {ask.key: {"twill": [4]}, waves.key: {"twill": [3]}})
        self.assertEqual(merged.conditions, {"machine": "<a & b>", "samples": "-r 3 or -r 5"})
        self.assertEqual(failures, ["one", "two"])

    def test_the_chart_keeps_text_as_text(self) -> None:
        results = results_of({self.row.key: {"twill": 10, "go": 30}})
        texts = list(ElementTree.fromstring(draw_chart([self.row], results)).itertext())
        self.assertIn("<a & b>", texts)
        self.assertIn("3.0× as fast", texts)


if __name__ == "__main__":
    unittest.main()
