"""Tests of the driver, with shell scripts in place of the contenders."""

from __future__ import annotations

import contextlib
import io
import os
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import record
from catalog import all_rows
from chart import draw_chart
from contenders import CLIENT, Program
from latency import percentiles
from model import Failed, Results, Row, RowKey
from sampling import take_samples
from table import format_results

ROWS = {row.key: row for row in all_rows()}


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
        key = ("yield", 1)
        for tokio, met in ((50, True), (49, False)):
            results = results_of({key: {"twill": 10, "go": 100, "tokio": tokio}})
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


class PercentileTest(unittest.TestCase):
    def test_a_slow_probe_counts_once(self) -> None:
        self.assertEqual(percentiles([50e6] + [1e3] * 199), {"median": 1, "p99": 1})
        self.assertEqual(percentiles([50e6] * 2 + [1e3] * 198), {"median": 1, "p99": 50_000})

    def test_a_starved_probe_outweighs_the_quick_ones_before_it(self) -> None:
        self.assertEqual(percentiles([1e3] * 400 + [1e9]), {"median": 1e6, "p99": 1e6})

    def test_a_sample_needs_a_probe(self) -> None:
        self.assertRaises(Failed, percentiles, [])


class RunTest(unittest.TestCase):
    row = ROWS["yield", 1]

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
        results = results_of({})
        with contextlib.redirect_stderr(io.StringIO()):
            return results, take_samples([self.row, *others], programs, 2, 0.01, results)

    def test_contenders_take_turns(self) -> None:
        results, failures = self.sample(twill="echo ns 2", go="echo ns 30")
        order = (self.folder / "order").read_text().split()
        self.assertEqual(order, ["twill", "go", "go", "twill"])
        self.assertEqual((results.lead(self.row), failures), (15, []))

    def test_a_row_runs_next_to_its_baseline(self) -> None:
        calls = (ROWS["call", workers] for workers in (2, 4, 32))
        self.sample(*calls, twill='echo "$2" >>"${0%/*}/workers"; echo ns 2')
        self.assertEqual((self.folder / "workers").read_text().split()[:4], ["1", "2", "32", "4"])

    def test_a_crash_or_nonsense_fails_and_a_skip_does_not(self) -> None:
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
            "| yield | 1 | ns | 10.0 ±0% | 30.0 ±0% | 3.00× | ≥ 5× best peer: MISSED (3.00×) |",
            format_results([self.row], results, markdown=True),
        )
        self.assertRaises(Failed, record.load, self.folder / "order")

    def test_the_chart_keeps_text_as_text(self) -> None:
        results = results_of({self.row.key: {"twill": 10, "go": 30}})
        texts = list(ElementTree.fromstring(draw_chart([self.row], results)).itertext())
        self.assertIn("<a & b>", texts)
        self.assertIn("3.0× as fast", texts)


if __name__ == "__main__":
    unittest.main()
