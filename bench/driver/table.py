"""The results as plain tables, with their goals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from model import TITLES, Goal, Results, Row

Table = list[list[str]]

LEGEND = "Medians, ± half the range. The lead is the best peer's cost over twill's, by round."


def figure(value: float) -> str:
    """Three significant digits, or the whole number if that has more."""
    decimals = 0 if abs(value) >= 99.95 or value == 0 else 1 if abs(value) >= 9.995 else 2
    return f"{value:,.{decimals}f}"


def unit_for(row: Row, results: Results) -> tuple[str, float]:
    """The unit that keeps the row's smallest time short, and its size in the row's own unit."""
    medians = (results.median(row.key, contender) for contender in row.contenders)
    least = min((median for median in medians if median is not None), default=0)
    if row.unit != "ns" or least < 1e5:
        return row.unit, 1
    return ("µs", 1e3) if least < 1e6 else ("ms", 1e6)


def measurement(row: Row, contender: str, results: Results, scale: float) -> str:
    median, spread = results.median(row.key, contender), results.spread(row.key, contender)
    if median is None:
        return "–" if contender in row.contenders else ""
    return figure(median / scale) + ("" if spread is None else f" ±{spread:.0%}")


def lead(row: Row, results: Results) -> str:
    times = results.lead(row)
    return "" if times is None else f"{figure(times)}×"


def conditions(results: Results) -> str:
    return "; ".join(f"{name}: {value}" for name, value in results.conditions.items())


def _goal(goal: Goal, row: Row, results: Results) -> str:
    verdict = goal.judge(row, results)
    if verdict is None:
        return f"{goal.describe()}: not judged"
    reached = f" ({figure(verdict.reached)}×)" if verdict.is_ratio else ""
    return f"{goal.describe()}: {'met' if verdict.met else 'MISSED'}{reached}"


def _table(group: str, rows: Sequence[Row], results: Results) -> Table:
    shown = [name for name in TITLES if any(results.of(row.key, name) for row in rows)]
    lines = [[group, "workers", "unit", *(TITLES[name] for name in shown), "lead", "goal"]]
    for row in rows:
        unit, scale = unit_for(row, results)
        lines.append(
            [
                row.name,
                str(row.run.workers),
                unit,
                *(measurement(row, name, results, scale) for name in shown),
                lead(row, results),
                "; ".join(_goal(goal, row, results) for goal in row.goals),
            ]
        )
    return lines


def _plain(table: Table) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table)]
    for first, *middle, last in table:
        figures = (cell.rjust(width) for cell, width in zip(middle, widths[1:]))
        yield "  ".join([first.ljust(widths[0]), *figures, last]).rstrip()


def _summary(rows: Sequence[Row], results: Results) -> str:
    verdicts = [goal.judge(row, results) for row in rows for goal in row.goals]
    judged = [verdict.met for verdict in verdicts if verdict]
    return (
        f"{LEGEND}\n"
        f"Goals: {sum(judged)} met, {len(judged) - sum(judged)} missed,"
        f" {len(verdicts) - len(judged)} not judged.\n"
        f"{conditions(results)}"
    )


def format_results(rows: Sequence[Row], results: Results) -> str:
    tables = (
        "\n".join(_plain(_table(group, list(members), results)))
        for group, members in groupby(rows, lambda row: row.group)
    )
    return "\n\n".join([*tables, _summary(rows, results)])


def format_catalog(rows: Sequence[Row]) -> str:
    table = [["row", "workers", "twill_bench", "samples", "goal"]]
    for row in rows:
        goals = "; ".join(goal.describe() for goal in row.goals)
        name, arguments = f"{row.group}: {row.name}", " ".join(row.run.arguments())
        samples = f"{row.run.effort.rounds} of {row.run.effort.seconds:g} s"
        table.append([name, str(row.run.workers), arguments, samples, goals])
    return "\n".join(_plain(table))
