"""Builds and runs a mutation's model or test, with or without the bug."""

import os
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

from catalogue import Mutation

# Far beyond what any takes. Running out of it is an error, and does not count as a catch.
TIME_LIMIT = 600
# A mutant that hangs a test is caught by the test's own watchdog.
WATCHDOG_SECONDS = 20
EXIT_USAGE = 2
EXIT_SKIPPED = 77


class CatcherError(Exception):
    """There is no verdict, because something did not build or run."""


class Unavailable(Exception):
    """The test skips itself on this host, as one of io_uring does where that is forbidden."""


def run(command: list[str], tree: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command,
            cwd=tree,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=TIME_LIMIT,
        )
    except subprocess.TimeoutExpired as error:
        raise CatcherError(str(error)) from error


def build(command: list[str], tree: Path) -> None:
    result = run(command, tree)
    if result.returncode != 0:
        raise CatcherError(f"it does not build:\n{result.stdout}")


def failure_of(result: subprocess.CompletedProcess[str]) -> str | None:
    return None if result.returncode == 0 else f"{result.stdout}exit status {result.returncode}"


class Models:
    """Each mutant gets a copy of the built original, and recompiles only what has the bug in it."""

    def __init__(self, original: Path) -> None:
        self.original = original

    @staticmethod
    def program(mutation: Mutation) -> str:
        return f"build/models/{str(mutation.model).partition('/')[0]}_model"

    def prepare(self, mutations: list[Mutation], jobs: int) -> None:
        programs = sorted({self.program(mutation) for mutation in mutations})
        build(["make", "-f", "tests/models/Makefile", f"-j{jobs}", *programs], self.original)

    def failure(self, mutation: Mutation, planted: bool) -> str | None:
        if not planted:
            return self.run_in(self.original, mutation)
        with tempfile.TemporaryDirectory(dir=self.original.parent) as folder:
            tree = Path(folder)
            for part in ("include", "src", "tests/models", "build/models"):
                shutil.copytree(self.original / part, tree / part, copy_function=self.copy)
            self.plant(tree, mutation)
            build(["make", "-f", "tests/models/Makefile", self.program(mutation)], tree)
            return self.run_in(tree, mutation)

    @staticmethod
    def copy(source: str, target: str) -> None:
        if not source.endswith(("_model", ".a")):
            shutil.copy2(source, target)

    def plant(self, tree: Path, mutation: Mutation) -> None:
        (tree / mutation.file).write_text(mutation.mutated_source(tree))
        if mutation.function is None:
            return
        # An object names, in its debug information, each function that was compiled into it.
        shutil.copystat(self.original / mutation.file, tree / mutation.file)
        for built in (tree / "build/models/checked").rglob("*.o"):
            if mutation.function.encode() + b"\0" in built.read_bytes():
                built.unlink()

    def run_in(self, tree: Path, mutation: Mutation) -> str | None:
        pattern = str(mutation.model).partition("/")[2]
        result = run([self.program(mutation), "-q", pattern], tree)
        if result.returncode == EXIT_USAGE:
            raise CatcherError(result.stdout)
        return failure_of(result)


class Tests:
    """A CMake build cannot be moved, so these take turns in one copy."""

    def __init__(self, original: Path) -> None:
        self.original = original
        self.tree = original.with_name("tested")
        self.turn = threading.Lock()

    @staticmethod
    def target(mutation: Mutation) -> str:
        return str(mutation.test).rpartition("/")[0].replace("/", "_") + "_test"

    def build(self, mutations: list[Mutation], jobs: int) -> None:
        targets = sorted({self.target(mutation) for mutation in mutations})
        build(["cmake", "--build", "build/default", f"-j{jobs}", "--target", *targets], self.tree)

    def prepare(self, mutations: list[Mutation], jobs: int) -> None:
        shutil.copytree(self.original, self.tree)
        build(["cmake", "--preset", "default"], self.tree)
        self.build(mutations, jobs)

    def failure(self, mutation: Mutation, planted: bool) -> str | None:
        file = self.tree / mutation.file
        with self.turn:
            try:
                if planted:
                    file.write_text(mutation.mutated_source(self.original))
                self.build([mutation], 1)
                return self.run(mutation, planted)
            finally:
                if planted:
                    shutil.copyfile(self.original / mutation.file, file)

    def run(self, mutation: Mutation, planted: bool) -> str | None:
        variables = {"TWILL_TEST_FILTER": str(mutation.test).rpartition("/")[2]}
        if planted:
            variables["TWILL_TEST_TIMEOUT"] = str(WATCHDOG_SECONDS)
        if mutation.backend:
            variables["TWILL_BACKEND"] = mutation.backend
        result = run([f"build/default/tests/{self.target(mutation)}"], self.tree, **variables)
        if result.returncode == EXIT_SKIPPED or "[  SKIPPED ]" in result.stdout:
            raise Unavailable()
        return failure_of(result)
