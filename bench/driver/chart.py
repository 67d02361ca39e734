"""The README's chart: a small bar chart for each headline workload and worker count."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape

from model import TITLES, TWILL, Failed, Results, Row
from table import figure

HEADLINES = {
    "timed-round-trip": "Round trip with deadlines",
    "rendezvous": "Unbuffered round trip",
    "ask": "64 clients ask a server",
    "select/16": "Select over four channels",
    "waves": "Waves of 10,000 fibers",
    "first-wave": "First wave of 100,000",
}
WORKER_COUNTS = (1, 2)

MARGIN = 24
HEADER_HEIGHT = 76
FOOTER_HEIGHT = 26
PANEL_WIDTH = 380
PANEL_GAP = 32
PANEL_SPACING = 38
LABEL_WIDTH = 84
LONGEST_BAR = 240
BAR_PITCH = 19
BAR_HEIGHT = 13

# The chart brings its own background, so it stays legible when the page's theme is not the
# system's.
STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; }
text { fill: #1f2328; }
.card { fill: #ffffff; stroke: #d1d9e0; }
.title { font-size: 17px; }
.title, .strong, .lead { font-weight: 600; }
.muted { fill: #59636e; }
.peer { fill: #9ea7b3; }
.twill, .lead { fill: #0969da; }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc; }
  .card { fill: #0d1117; stroke: #3d444d; }
  .muted { fill: #9198a1; }
  .peer { fill: #656c76; }
  .twill, .lead { fill: #4493f8; }
}
"""


def _text(x: float, y: float, style: str, words: str, anchor: str = "start") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(words)}</text>'


def _medians(row: Row, results: Results) -> dict[str, float]:
    medians = {name: results.median(row.key, name) for name in row.contenders}
    return {name: median for name, median in medians.items() if median}


def _panel(row: Row, results: Results, left: int, top: int) -> Iterator[str]:
    workers = "1 worker" if row.run.workers == 1 else f"{row.run.workers} workers"
    yield _text(left, top, "strong", f"{HEADLINES[row.name]}, {workers}")
    if lead := results.lead(row):
        style = "lead" if lead >= 1 else "muted"
        yield _text(left + PANEL_WIDTH, top, style, f"{lead:.1f}× as fast", "end")

    medians = _medians(row, results)
    for index, (name, median) in enumerate(medians.items(), 1):
        baseline = top + index * BAR_PITCH + 2
        length = max(1.0, LONGEST_BAR * median / max(medians.values()))
        text_style, bar_style = ("strong", "twill") if name == TWILL else ("muted", "peer")
        yield _text(left, baseline, text_style, TITLES[name])
        yield (
            f'<rect x="{left + LABEL_WIDTH}" y="{baseline - BAR_HEIGHT + 2}" width="{length:.1f}"'
            f' height="{BAR_HEIGHT}" rx="2" class="{bar_style}"/>'
        )
        yield _text(left + LABEL_WIDTH + length + 6, baseline, text_style, figure(median))


def draw_chart(rows: Sequence[Row], results: Results) -> str:
    measured = {row.key: row for row in rows if _medians(row, results)}
    shapes: list[str] = []
    top = HEADER_HEIGHT + 10
    for name in HEADLINES:
        panels = [measured[name, count] for count in WORKER_COUNTS if (name, count) in measured]
        for column, row in enumerate(panels):
            shapes += _panel(row, results, MARGIN + column * (PANEL_WIDTH + PANEL_GAP), top)
        if panels:
            top += BAR_PITCH * max(len(_medians(row, results)) for row in panels) + PANEL_SPACING
    if not shapes:
        raise Failed(f"the chart needs one of these rows: {', '.join(HEADLINES)}")

    width, height = 2 * (MARGIN + PANEL_WIDTH) + PANEL_GAP, top + FOOTER_HEIGHT - 6
    title = "twill and its peers: nanoseconds for one operation"
    subtitle = "Shorter is faster. Each panel has its own scale, and a ratio to its best peer."
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        f' viewBox="0 0 {width} {height}" role="img">',
        f"<title>{title}</title>",
        f"<style>{STYLE}</style>",
        f'<rect x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="8" class="card"/>',
        _text(MARGIN, 34, "title", title),
        _text(MARGIN, 54, "muted", subtitle),
        *shapes,
        _text(MARGIN, top, "muted", results.conditions.get("machine", "")),
        "</svg>",
    ]
    return "\n".join(lines) + "\n"
