"""The kinds of goal that a row can have."""

from __future__ import annotations

from dataclasses import dataclass

from model import TITLES, TWILL, Results, Row, RowKey, Verdict, paired_ratio


@dataclass(frozen=True)
class Ahead:
    """The best of the peers named, or of all the row's, costs `times` what twill does.

    The allowance is taken off twill's time first, for this verdict alone.
    """

    times: float
    of: tuple[str, ...] = ()
    allowance_ns: float = 0
    baseline = None

    def describe(self) -> str:
        rivals = ", ".join(TITLES[peer] for peer in self.of) or "best peer"
        allowance = f", allowing {self.allowance_ns:g} ns" if self.allowance_ns else ""
        return f"≥ {self.times:.3g}× {rivals}{allowance}"

    def judge(self, row: Row, results: Results) -> Verdict | None:
        lead = results.lead(row, self.of, self.allowance_ns)
        return None if lead is None else Verdict(lead >= self.times, lead)


@dataclass(frozen=True)
class Bound:
    """twill's own figure is at most `limit`, or with `at_least`, no less than it."""

    limit: float
    at_least: bool = False
    baseline = None

    def describe(self) -> str:
        return f"{'≥' if self.at_least else '≤'} {self.limit:g}"

    def judge(self, row: Row, results: Results) -> Verdict | None:
        own = results.median(row.key, TWILL)
        if own is None:
            return None
        return Verdict(own >= self.limit if self.at_least else own <= self.limit, own, False)


def _twill_ratio(results: Results, numerator: RowKey, denominator: RowKey) -> float | None:
    return paired_ratio(results.of(numerator, TWILL), results.of(denominator, TWILL))


@dataclass(frozen=True)
class Flat:
    """twill costs at most `times` what it does in the baseline row."""

    times: float
    baseline: RowKey
    baseline_title: str

    def describe(self) -> str:
        return f"≤ {self.times:g}× the cost {self.baseline_title}"

    def judge(self, row: Row, results: Results) -> Verdict | None:
        growth = _twill_ratio(results, row.key, self.baseline)
        return None if growth is None else Verdict(growth <= self.times, growth)


@dataclass(frozen=True)
class Speedup:
    """twill is at least `times` as fast as in the baseline row, which has one worker."""

    times: float
    baseline: RowKey

    def describe(self) -> str:
        return f"≥ {self.times:g}× 1 worker"

    def judge(self, row: Row, results: Results) -> Verdict | None:
        speedup = _twill_ratio(results, self.baseline, row.key)
        return None if speedup is None else Verdict(speedup >= self.times, speedup)
