"""Checks the traces of the program named on the command line, with a real JSON parser."""

import fcntl
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

SUBJECT = sys.argv.pop(1)
FILE_LIMIT = 1 << 20

Events = list[dict[str, Any]]


def limit_file_size() -> None:
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_LIMIT, FILE_LIMIT))


def run(mode: str, path: Path, limited: bool = False) -> str:
    return subprocess.run(
        [SUBJECT, mode],
        env={**os.environ, "TWILL_TRACE": str(path)},
        preexec_fn=limit_file_size if limited else None,
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    ).stderr


def load(path: Path) -> Events:
    events: Events = json.loads(path.read_bytes().decode("utf-8"))
    return events


def of_phase(events: Events, phase: str) -> Events:
    return [event for event in events if event["ph"] == phase]


class Trace(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.path = Path(scratch.name) / "trace.json"

    def check_slices(self, events: Events) -> None:
        """On each track, slices do not nest, arrows lie within them, and time goes forward."""
        is_open: dict[int, bool] = {}
        latest: dict[int, float] = {}
        for event in events:
            if event["ph"] in "BEsf":
                track = event["tid"]
                self.assertEqual(is_open.get(track, False), event["ph"] != "B", event)
                self.assertGreaterEqual(event["ts"], latest.get(track, 0))
                is_open[track] = event["ph"] != "E"
                latest[track] = event["ts"]
        self.assertFalse(any(is_open.values()))

    def test_arrows_lead_from_waker_to_woken(self) -> None:
        self.assertEqual(run("chat", self.path), "")
        events = load(self.path)
        self.check_slices(events)
        starts = {event["id"]: event["ts"] for event in of_phase(events, "s")}
        ends = {event["id"]: event["ts"] for event in of_phase(events, "f")}
        self.assertGreaterEqual(len(ends), 100)
        self.assertEqual(starts.keys(), ends.keys())
        self.assertTrue(all(starts[arrow] <= ends[arrow] for arrow in ends))
        self.assertIn("worker 0", [event["args"]["name"] for event in of_phase(events, "M")])
        names = {event["name"] for event in of_phase(events, "B")}
        self.assertIn('say "hi"\\\n\x1b\ufffd\u00e9', names)

    def test_a_flood_is_all_there_or_says_what_is_not(self) -> None:
        log = run("flood", self.path)
        events = load(self.path)
        self.check_slices(events)
        dropped = sum(event["args"]["count"] for event in of_phase(events, "i"))
        kept = sum(len(of_phase(events, phase)) for phase in "BEs")
        self.assertGreaterEqual(kept + dropped, 290000)
        self.assertEqual(f"dropped {dropped} events" in log, dropped > 0)

    def test_exit_keeps_the_last_events(self) -> None:
        run("exit", self.path)
        self.assertGreaterEqual(len(of_phase(load(self.path), "B")), 100)

    def test_a_full_file_stays_valid_and_says_so(self) -> None:
        self.assertIn("the trace file is full", run("flood", self.path, limited=True))
        self.assertIn("events dropped", load(self.path)[-1]["args"]["name"])

    def test_a_file_in_use_is_left_alone(self) -> None:
        with self.path.open("w") as first:
            fcntl.flock(first, fcntl.LOCK_EX)
            run("chat", self.path)
        self.assertEqual(self.path.read_text(), "")
        (second,) = self.path.parent.glob("trace.json.*")
        self.check_slices(load(second))

    def test_a_bad_path_is_reported(self) -> None:
        self.assertIn("No such file", run("chat", self.path / "absent"))


if __name__ == "__main__":
    unittest.main()
