"""Compiles and runs the programs in the pages. CONTRIBUTING.md says how a page marks them."""

import os
import re
import signal
import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Callable, Iterator

from pages import CodeBlock, Page

PATIENCE = 60  # seconds
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
ECHO = "> over two, under two\n< over two, under two\n"
WRITTEN_ADDRESS = "127.0.0.1:8080"  # stands in a page for the one that the server is given
MARKS = ("c", "c libc", "c server", "c http", "c buggy", "cpp")
# What a program is linked with, by the header that it includes.
LIBRARIES = {
    "twill/dns.h": ["-ltwill-dns"],
    "twill/tls.h": ["-ltwill-tls"],
    "twill/http.h": ["-ltwill-http", "-ltwill-tls"],
    "jansson.h": ["-ljansson"],
}


class Failure(Exception):
    pass


def compile_program(block: CodeBlock, libraries: Path, folder: Path) -> Path:
    is_cxx = block.info == "cpp"
    source, program = folder / ("program.cpp" if is_cxx else "program.c"), folder / "program"
    source.write_text(f'#line {block.line + 1} "{block.place}"\n{block.text}', encoding="utf-8")
    headers = re.findall(r"#include <(.+?)>", block.text)
    addons = [flag for header in headers for flag in LIBRARIES.get(header, [])]
    if block.info == "c libc":
        addons += ["-Wl,--no-as-needed", "-ltwill-libc"]
    compiler = ["c++", "-std=c++17"] if is_cxx else ["cc"]
    command = [*compiler, *WARNINGS, "-O2", "-fstack-clash-protection", "-pthread", "-Iinclude"]
    command += [str(source), "-o", str(program), f"-L{libraries}", *addons, "-ltwill"]
    result = subprocess.run(command + [f"-Wl,-rpath,{libraries}"], capture_output=True, text=True)
    if result.returncode != 0:
        raise Failure(f"it does not compile:\n{result.stderr}")
    return program


def output_of(name: str, arguments: list[str], folder: Path, **variables: str) -> str:
    result = subprocess.run(
        arguments,
        cwd=folder,
        env={**os.environ, **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    if result.returncode != 0:
        raise Failure(f"{name} ended with status {result.returncode}:\n{result.stderr}")
    return result.stdout


def run_to_the_end(program: Path, expected: str | None) -> None:
    output = output_of("it", [str(program)], program.parent)
    if expected is not None and output != expected:
        raise Failure(f"it printed something else:\n{output}")


def run_to_its_bug(program: Path) -> None:
    result = subprocess.run(
        [program],
        cwd=program.parent,
        env={**os.environ, "EXPLORE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    if result.returncode == 0 or "TWILL_SEED=" not in result.stderr:
        raise Failure(f"exploration named no failing seed:\n{result.stderr}")


def converse(port: int, session: str) -> None:
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
        replies = client.makefile("r", encoding="utf-8")
        for line in session.splitlines(keepends=True):
            if line.startswith("> "):
                client.sendall(line[2:].encode())
            elif f"< {(reply := replies.readline())}" != line:
                raise Failure(f"it answered {reply!r} for {line!r}")


def run_commands(port: int, session: str) -> None:
    """Runs each "$ " line, which a backslash may continue, and compares the lines that follow."""
    address = f"127.0.0.1:{port}"
    before, *steps = re.split(r"(?m)^\$ ((?:.*\\\n)*.*)\n", session)
    if before or not steps:
        raise Failure('a session has to follow it, and to start with "$ "')
    with tempfile.TemporaryDirectory(prefix="twill.") as folder:
        for command, expected in zip(steps[::2], steps[1::2]):
            arguments = ["bash", "-c", command.replace(WRITTEN_ADDRESS, address)]
            output = output_of(command, arguments, Path(folder), no_proxy="*")
            if output.replace(address, WRITTEN_ADDRESS).rstrip() != expected.rstrip():
                raise Failure(f"{command} printed something else:\n{output}")


def run_server(program: Path, client: Callable[[int, str], None], session: str) -> None:
    command = [str(program), "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=program.parent, stdout=subprocess.PIPE, text=True) as server:
        watchdog = threading.Timer(PATIENCE, server.kill)
        watchdog.start()
        try:
            assert server.stdout
            greeting = server.stdout.readline()
            port = re.fullmatch(r"listening on 127\.0\.0\.1:([1-9]\d*)\n", greeting)
            if not port:
                raise Failure(f"it did not say where it listens, but {greeting!r}")
            client(int(port[1]), session)
            server.terminate()
            if server.wait() not in (0, -signal.SIGTERM):
                raise Failure(f"it ended with status {server.returncode}")
        finally:
            watchdog.cancel()
            server.kill()


def programs_in(page: Page) -> Iterator[tuple[CodeBlock, str | None]]:
    """Yields each program, and what the page says that it does."""
    blocks = page.code_blocks()
    for block, following in zip(blocks, [*blocks[1:], None]):
        if block.info.split()[:1] in (["c"], ["cpp"]) and block.info != "c fragment":
            wanted = "session" if block.info in ("c server", "c http") else "output"
            yield block, following.text if following and following.info == wanted else None


def try_program(block: CodeBlock, expected: str | None, libraries: Path) -> None:
    if block.info not in MARKS:
        raise Failure(f"a C block is marked {', '.join(MARKS)} or c fragment")
    with tempfile.TemporaryDirectory(prefix="twill.") as folder:
        program = compile_program(block, libraries, Path(folder))
        if block.info == "c server":
            run_server(program, converse, expected or ECHO)
        elif block.info == "c http":
            run_server(program, run_commands, expected or "")
        elif block.info == "c buggy":
            run_to_its_bug(program)
        else:
            run_to_the_end(program, expected)


def check(files: list[Path], libraries: Path) -> list[str]:
    problems = []
    for file in files:
        for block, expected in programs_in(Page(file)) if file.suffix == ".md" else ():
            try:
                try_program(block, expected, libraries.resolve())
                print(f"ran {block.place}:{block.line}", flush=True)
            except (Failure, OSError, subprocess.TimeoutExpired) as failure:
                problems.append(f"{block.place}:{block.line}: {failure}")
    return problems
