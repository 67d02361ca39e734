"""The results as JSON, and the description of the machine that goes with them."""

from __future__ import annotations

import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from model import Failed, Goal, Results, Row


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    kernel = platform.release().partition("-")[0]
    cpus = len(os.sched_getaffinity(0))
    return f"{cpus} CPUs of {model[1] if model else platform.machine()}, Linux {kernel}"


def _goal_record(goal: Goal, row: Row, results: Results) -> dict[str, object]:
    verdict = goal.judge(row, results)
    return {
        "goal": goal.describe(),
        "met": verdict.met if verdict else None,
        "reached": verdict.reached if verdict else None,
    }


def _row_record(row: Row, results: Results) -> dict[str, object]:
    return {
        "group": row.group,
        "name": row.name,
        "workers": row.run.workers,
        "unit": row.unit,
        "contenders": {
            name: {
                "median": results.median(row.key, name),
                "spread": results.spread(row.key, name),
                "samples": samples,
            }
            for name, samples in results.samples.get(row.key, {}).items()
        },
        "lead": results.lead(row),
        "goals": [_goal_record(goal, row, results) for goal in row.goals],
    }


def save(path: Path, rows: Sequence[Row], results: Results, failures: Sequence[str]) -> None:
    record = {
        "conditions": results.conditions,
        "failures": failures,
        "rows": [_row_record(row, results) for row in rows],
    }
    path.write_text(json.dumps(record, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def load(path: Path) -> tuple[Results, list[str]]:
    """Returns the saved results, and what went wrong while they were taken."""
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
        results = Results(dict(record["conditions"]))
        for row in record["rows"]:
            for name, figures in row["contenders"].items():
                for sample in figures["samples"]:
                    results.add((row["name"], int(row["workers"])), name, float(sample))
        return results, list(record["failures"])
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Failed(f"{path} does not hold benchmark results") from error


def load_merged(paths: Sequence[Path]) -> tuple[Results, list[str]]:
    """A row comes whole from the last file that has it, since a ratio pairs samples of one run."""
    merged = Results({})
    failures: list[str] = []
    conditions: dict[str, list[str]] = {}
    for results, its_failures in map(load, paths):
        merged.samples.update(results.samples)
        failures += its_failures
        for name, value in results.conditions.items():
            conditions.setdefault(name, []).append(value)
    for name, values in conditions.items():
        merged.conditions[name] = " or ".join(dict.fromkeys(values))
    return merged, failures
