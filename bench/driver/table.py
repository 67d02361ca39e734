"""The results as tables, in plain text or Markdown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from model import TITLES, Goal, Results, Row

Table = list[list[str]]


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


def _measurement(row: Row, contender: str, results: Results, scale: float) -> str:
    median, spread = results.median(row.key, contender), results.spread(row.key, contender)
    if median is None:
        return "–" if contender in row.contenders else ""
    return figure(median / scale) + ("" if spread is None else f" ±{spread:.0%}")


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
        lead = results.lead(row)
        lines.append(
            [
                row.name,
                str(row.run.workers),
                unit,
                *(_measurement(row, name, results, scale) for name in shown),
                "" if lead is None else f"{figure(lead)}×",
                "; ".join(_goal(goal, row, results) for goal in row.goals),
            ]
        )
    return lines


def _plain(table: Table) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*table)]
    for first, *middle, last in table:
        figures = (cell.rjust(width) for cell, width in zip(middle, widths[1:]))
        yield "  ".join([first.ljust(widths[0]), *figures, last]).rstrip()


def _markdown(table: Table) -> Iterator[str]:
    header, *body = table
    for line in (header, ["---", *["--:"] * (len(header) - 2), "---"], *body):
        yield f"| {' | '.join(line)} |"


def _summary(rows: Sequence[Row], results: Results) -> str:
    verdicts = [goal.judge(row, results) for row in rows for goal in row.goals]
    judged = [verdict.met for verdict in verdicts if verdict]
    return (
        "Medians, ± half the range. The lead is the best peer's cost over twill's, by round.\n"
        f"Goals: {sum(judged)} met, {len(judged) - sum(judged)} missed,"
        f" {len(verdicts) - len(judged)} not judged.\n"
        + "; ".join(f"{name}: {value}" for name, value in results.conditions.items())
    )


def format_results(rows: Sequence[Row], results: Results, markdown: bool) -> str:
    lay_out = _markdown if markdown else _plain
    tables = (
        "\n".join(lay_out(_table(group, list(members), results)))
        for group, members in groupby(rows, lambda row: row.group)
    )
    return "\n\n".join([*tables, _summary(rows, results)])


def format_catalog(rows: Sequence[Row]) -> str:
    table = [["row", "workers", "twill_bench", "goal"]]
    for row in rows:
        goals = "; ".join(goal.describe() for goal in row.goals)
        table.append(
            [f"{row.group}: {row.name}", str(row.run.workers), " ".join(row.run.arguments()), goals]
        )
    return "\n".join(_plain(table))
