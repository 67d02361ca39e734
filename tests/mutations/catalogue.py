"""Reads the list of mutations, and checks that it still fits the source."""

import platform
import tomllib
from dataclasses import dataclass
from pathlib import Path

from edits import EditError, edit, functions

FENCES = ("fence_seq_cst", "fence_after_rmw")
MODELLED_LAYERS = ("lockfree", "fiber", "core", "sync", "runtime")


@dataclass(frozen=True)
class Mutation:
    bug: str
    file: str
    old: str
    new: str
    function: str | None = None
    model: str | None = None  # FILE/PATTERN, as for ./dev models
    test: str | None = None  # FOLDER/PROGRAM/PATTERN, for tests/FOLDER/PROGRAM_test.c
    backend: str | None = None  # for a test of I/O
    machine: str | None = None  # the only architecture that compiles the file

    @property
    def catcher(self) -> str:
        return f"model {self.model}" if self.model else f"test {self.test}"

    def mutated_source(self, tree: Path) -> str:
        return edit((tree / self.file).read_text(), self.function, self.old, self.new)


def load(tree: Path) -> tuple[list[Mutation], list[str]]:
    """The mutations for this machine, and what is wrong with the list."""
    mutations = []
    problems = []
    for path in sorted((tree / "tests/mutations").glob("*.toml")):
        for entry in tomllib.loads(path.read_text())["mutation"]:
            try:
                mutation = Mutation(**entry)
                if (mutation.model is None) == (mutation.test is None):
                    raise EditError("it needs either a model or a test")
                mutations.append(mutation)
                mutation.mutated_source(tree)
            except (EditError, OSError, TypeError) as error:
                problems.append(f"{path.name}: {entry.get('bug')}: does not apply: {error}")
    problems += fences_without_mutation(tree, mutations)
    return [m for m in mutations if m.machine in (None, platform.machine())], problems


def fences_without_mutation(tree: Path, mutations: list[Mutation]) -> list[str]:
    removals = [
        (m.file, m.function)
        for m in mutations
        if any(m.old.count(fence) > m.new.count(fence) for fence in FENCES)
    ]
    problems = []
    for layer in MODELLED_LAYERS:
        for path in sorted((tree / "src" / layer).rglob("*.[ch]")):
            file = str(path.relative_to(tree))
            for name, body in functions(path.read_text()).items():
                if sum(token.text in FENCES for token in body) > removals.count((file, name)):
                    problems.append(f"{file}: no mutation removes a fence in {name}")
    return problems
