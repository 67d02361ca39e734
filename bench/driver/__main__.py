"""The driver behind `./dev bench`, whose options scripts/bench.sh describes."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import record
from catalog import all_rows, worker_counts, with_effort
from chart import draw_chart
from contenders import CLIENT, OUTPUT, build_client, build_programs, stand_in
from model import NGINX, TITLES, TWILL, Failed, Results, Row
from published import format_markdown
from sampling import take_samples
from table import format_catalog, format_results


def count(text: str) -> int:
    if not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"{text} is not from 1 to 1024")
    return int(text)


def counts(text: str) -> list[int]:
    return [count(part) for part in text.split(",")]


def seconds(text: str) -> float:
    if not 0.001 <= float(text) <= 60:
        raise argparse.ArgumentTypeError(f"{text} is not from 0.001 to 60")
    return float(text)


def contenders(text: str) -> list[str]:
    names = text.lower().split(",")
    if not set(names) <= set(TITLES):
        raise argparse.ArgumentTypeError(f"the contenders are {', '.join(TITLES)}")
    return names


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error}") from error


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench")
    parser.add_argument("filters", nargs="*", type=pattern, metavar="FILTER")
    parser.add_argument("--list", action="store_true")
    parser.add_argument("-w", "--workers", type=counts, default=[])
    parser.add_argument("-c", "--contenders", type=contenders, default=list(TITLES))
    parser.add_argument("-r", "--rounds", type=count)
    parser.add_argument("-s", "--seconds", type=seconds)
    parser.add_argument("-q", "--quick", action="store_true")
    parser.add_argument("--markdown", action="store_true")
    parser.add_argument("--json", type=Path, default=OUTPUT / "results.json", metavar="FILE")
    parser.add_argument("--svg", type=Path, metavar="FILE")
    parser.add_argument(
        "--from", type=Path, nargs="+", action="extend", dest="saved", metavar="FILE"
    )
    options = parser.parse_intermixed_args()
    if options.quick:
        options.rounds, options.seconds = options.rounds or 1, options.seconds or 0.02
    # Better to hear of it now than after the run.
    for path in (options.json, options.svg):
        if path and path.parent != OUTPUT and (path.is_dir() or not path.parent.is_dir()):
            parser.error(f"cannot write to {path}")
    return options


def choose_rows(
    rows: Sequence[Row], filters: Sequence[re.Pattern[str]], workers: Sequence[int]
) -> list[Row]:
    """The rows asked for, and those that their goals are judged against."""
    groups = {row.group for row in rows}

    def matches(row: Row, wanted: re.Pattern[str]) -> bool:
        if wanted.pattern in groups:
            return wanted.pattern == row.group
        return wanted.search(row.name) is not None

    chosen = [
        row
        for row in rows
        if not filters or any(matches(row, wanted) for wanted in filters)
        if not workers or row.run.workers in workers
    ]
    if not chosen:
        raise Failed("no row matches; --list shows them all")
    keys = {row.key for row in chosen} | {goal.baseline for row in chosen for goal in row.goals}
    return [row for row in rows if row.key in keys]


def describe_effort(rounds: int | None, length: float | None) -> str:
    chosen = [f"-r {rounds}"] if rounds else []
    chosen += [f"-s {length:g}"] if length else []
    return " ".join(chosen) or "the defaults"


def measure(rows: Sequence[Row], options: argparse.Namespace) -> tuple[Results, list[str]]:
    wanted = {name for row in rows for name in row.contenders} & set(options.contenders)
    if not wanted:
        raise Failed("none of those contenders runs those rows")
    names = [name for name in TITLES if name in wanted]
    if TWILL in wanted:
        names += sorted({stand_in(row.run) for row in rows} - {TWILL})
    if NGINX not in names and any(row.run.http and row.run.http.is_client for row in rows):
        names.append(NGINX)
    programs = build_programs(names)
    versions = {TITLES[name]: built.version for name, built in programs.items() if built.version}
    if any(row.run.load for row in rows):
        programs[CLIENT] = build_client()
    sampling = describe_effort(options.rounds, options.seconds)
    results = Results({"machine": record.describe_machine(), **versions, "samples": sampling})
    failures = take_samples(rows, programs, results)
    return results, failures


def run(options: argparse.Namespace) -> list[str]:
    """Does what the options ask, and returns the samples' failures."""
    if options.saved:
        results, failures = record.load_merged(options.saved)
        every_row = all_rows([workers for _, workers in results.samples])
        saved_rows = [row for row in every_row if row.key in results.samples]
        rows = choose_rows(saved_rows, options.filters, options.workers)
    else:
        every_row = all_rows(options.workers or worker_counts(len(os.sched_getaffinity(0))))
        rows = choose_rows(every_row, options.filters, options.workers)
        rows = with_effort(rows, options.rounds, options.seconds)
        if options.list:
            print(format_catalog(rows))
            return []
        results, failures = measure(rows, options)
        record.save(options.json, rows, results, failures)
    print((format_markdown if options.markdown else format_results)(rows, results))
    if options.svg:
        options.svg.write_text(draw_chart(rows, results), encoding="utf-8")
    return failures


def main() -> int:
    try:
        failures = run(parse_arguments())
    except (Failed, OSError) as error:
        failures = [str(error)]
    except KeyboardInterrupt:
        failures = ["interrupted"]
    for failure in failures:
        print(f"bench: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
