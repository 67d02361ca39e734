"""Plants each listed bug and expects its catcher to fail. Run it through ./dev mutate."""

import argparse
import math
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from catalogue import Mutation, load
from catchers import CatcherError, Models, Tests, Unavailable

SAMPLE_SIZE = 12


class Trials:
    def __init__(self, original: Path, mutations: list[Mutation], jobs: int) -> None:
        self.models = Models(original)
        self.tests = Tests(original)
        # The tests copy the original, so they go before the models are built in it.
        both: list[Models | Tests] = [self.tests, self.models]
        for catchers in both:
            theirs = [mutation for mutation in mutations if self.catchers_of(mutation) is catchers]
            if theirs:
                catchers.prepare(theirs, jobs)

    def catchers_of(self, mutation: Mutation) -> Models | Tests:
        return self.models if mutation.model else self.tests

    def check_original(self, mutation: Mutation) -> None:
        try:
            failure = self.catchers_of(mutation).failure(mutation, planted=False)
        except Unavailable:
            return
        if failure:
            raise CatcherError(f"{mutation.catcher} fails with no bug planted:\n{failure}")

    def judge(self, mutation: Mutation, verbose: bool) -> str:
        detail = ""
        try:
            failure = self.catchers_of(mutation).failure(mutation, planted=True)
            verdict = "caught" if failure else "SURVIVED"
            detail = f"{failure}\n" if failure and verbose else ""
        except Unavailable:
            verdict = "skipped"
        except CatcherError as error:
            verdict, detail = "ERROR", f"{error}\n"
        print(f"{verdict:8} {mutation.bug} ({mutation.catcher})\n{detail}", end="", flush=True)
        return verdict


def sample(mutations: list[Mutation], turn: int) -> list[Mutation]:
    """Every nth, so that each sample has its part of the slow kinds, and n turns take them all."""
    turns = math.ceil(len(mutations) / SAMPLE_SIZE)
    chosen = mutations[turn % turns :: turns]
    print(
        f"== All {len(mutations)} mutations apply; --turn {turn} chooses {len(chosen)},"
        f" as sample {turn % turns + 1} of {turns}",
        flush=True,
    )
    return chosen


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev mutate")
    parser.add_argument("--jobs", type=int, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--scratch", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--turn", type=int)
    parser.add_argument("--list", action="store_true")
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("text", nargs="*")
    return parser.parse_args()


def main() -> str | None:
    """Returns what went wrong, if anything did."""
    arguments = read_arguments()
    start = time.monotonic()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    original = arguments.scratch / "original"
    mutations, problems = load(original)
    if problems:
        return "\n".join(problems)
    texts = arguments.text or [""]
    chosen = [m for m in mutations if any(t in f"{m.bug} {m.file} {m.catcher}" for t in texts)]
    if not chosen:
        return "no mutation matches"
    if arguments.turn is not None:
        chosen = sample(chosen, arguments.turn)
    if arguments.list:
        print("\n".join(f"{m.file}: {m.bug} ({m.catcher})" for m in chosen))
        return None
    try:
        trials = Trials(original, chosen, arguments.jobs)
        with ThreadPoolExecutor(arguments.jobs) as pool:
            list(pool.map(trials.check_original, {m.catcher: m for m in chosen}.values()))
            verdicts = Counter(pool.map(lambda m: trials.judge(m, arguments.verbose), chosen))
    except CatcherError as error:
        return str(error)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))
    print(f"== {len(chosen)} mutations in {time.monotonic() - start:.0f} s: {counts}")
    return "not every bug was caught" if verdicts["SURVIVED"] or verdicts["ERROR"] else None


if __name__ == "__main__":
    sys.exit(main())
