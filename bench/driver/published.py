"""The results as one Markdown table, for readers who want the figures and not the goals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby

from model import TITLES, TWILL, Results, Row
from table import LEGEND, conditions, lead, measurement, unit_for

COLUMNS = (TWILL, "go", "tokio")
HEADER = ["", "workers", "unit", *(TITLES[name] for name in COLUMNS), "best other peer", "lead"]


def _best_other(row: Row, results: Results, scale: float) -> str:
    medians = {
        peer: median
        for peer in row.rivals
        if peer not in COLUMNS
        if (median := results.median(row.key, peer)) is not None
    }
    if not medians:
        return ""
    best = min(medians, key=medians.__getitem__)
    return f"{TITLES[best]} {measurement(row, best, results, scale)}"


def _cells(row: Row, results: Results) -> list[str]:
    unit, scale = unit_for(row, results)
    return [
        row.name,
        str(row.run.workers),
        unit,
        *(measurement(row, name, results, scale) for name in COLUMNS),
        _best_other(row, results, scale),
        lead(row, results),
    ]


def _lines(rows: Sequence[Row], results: Results) -> Iterator[list[str]]:
    yield HEADER
    yield ["---", *["--:"] * (len(HEADER) - 1)]
    for group, members in groupby((row for row in rows if row.published), lambda row: row.group):
        yield [f"**{group}**", *[""] * (len(HEADER) - 1)]
        yield from (_cells(row, results) for row in members)


def format_markdown(rows: Sequence[Row], results: Results) -> str:
    table = (f"| {' | '.join(line)} |" for line in _lines(rows, results))
    return "\n".join([*table, "", LEGEND, conditions(results)])
