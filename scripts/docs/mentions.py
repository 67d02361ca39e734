"""Checks that what a page mentions exists: files, headings, names and ./dev commands."""

import functools
import re
from pathlib import Path
from typing import Iterator
from urllib.parse import unquote, urlsplit

from headers import NAME
from pages import Page


@functools.cache
def anchors_in(path: Path) -> set[str]:
    return Page(path).anchors()


def broken_links(page: Page) -> Iterator[str]:
    for line, link in page.links():
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.path.parent / unquote(url.path) if url.path else page.path
        if not target.exists():
            yield f"{page.path}:{line}: there is no file {url.path}"
        elif url.fragment and target.suffix == ".md" and url.fragment not in anchors_in(target):
            yield f"{page.path}:{line}: there is no heading {link}"


def names_in(files: list[Path]) -> set[str]:
    names = {file.stem for file in files}
    for file in files:
        if file.suffix != ".md" and file.parts[0] != "docs":
            names.update(re.findall(NAME, file.read_text(encoding="utf-8", errors="replace")))
    return names


def unknown_names(page: Path, known: set[str]) -> Iterator[str]:
    for line, text in enumerate(page.read_text(encoding="utf-8").splitlines(), 1):
        for name in re.findall(NAME, text):
            is_prefix = name.endswith("_") and any(other.startswith(name) for other in known)
            if name not in known and name.upper() not in known and not is_prefix:
                yield f"{page}:{line}: the source has no {name}"
        for command in re.findall(r"\./dev ([a-z]+)", text):
            if command != "help" and not Path(f"scripts/{command}.sh").exists():
                yield f"{page}:{line}: there is no command ./dev {command}"


def check(files: list[Path]) -> list[str]:
    known = names_in(files)
    return [
        problem
        for file in files
        if file.suffix == ".md"
        for problem in (*broken_links(Page(file)), *unknown_names(file, known))
    ]
