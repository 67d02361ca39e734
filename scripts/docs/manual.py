"""Writes the manual pages: twill(7), and one in section 3 for each header.

cmake/manual.cmake installs a link to a page for each call that the line after ".SH NAME" lists.
"""

import re
import textwrap

from headers import NAME, Header
from prose import blocks, mark_up
from reference import NOTICE


def page_name(header: Header) -> str:
    return f"twill_{header.stem}"


def escape(text: str) -> str:
    special = {"\\": r"\e", "'": r"\(aq", "`": r"\(ga", "^": r"\(ha", "~": r"\(ti"}
    return "".join(special.get(character, character) for character in text)


def literal(text: str) -> str:
    return escape(text).replace("-", r"\-")


def bold(text: str) -> str:
    return rf"\fB{literal(text)}\fR"


def as_text(lines: list[str]) -> list[str]:
    """Keeps a line that starts with a dot from being taken for a request."""
    return [re.sub(r"^\.", r"\\&.", line) for line in lines]


def filled(text: str) -> list[str]:
    marked = mark_up(text, escape, bold)
    return as_text(textwrap.wrap(marked, 100, break_long_words=False, break_on_hyphens=False))


def display(code: str) -> list[str]:
    return [".PP", ".EX", *as_text(literal(code).splitlines()), ".EE"]


def prose(text: str) -> list[str]:
    lines = []
    for block in blocks(text):
        if block.kind == "display":
            lines += display(textwrap.indent(block.text, "    "))
        else:
            lines += [r".IP \(bu 2" if block.kind == "item" else ".PP", *filled(block.text)]
    return lines


def opening(names: list[str], section: int, summary: str, include: str, module: str) -> list[str]:
    return [
        rf".\" {NOTICE}",
        f'.TH {names[0]} {section} "" twill "twill manual"',
        ".nr HY 0",
        ".nh",
        ".ad l",
        ".SH NAME",
        rf"{', '.join(names)} \- {escape(summary)}",
        ".SH SYNOPSIS",
        *display(f"#include <{include}>\n\ncc ... $(pkg-config --cflags --libs {module})"),
        ".SH DESCRIPTION",
    ]


def finish(lines: list[str]) -> str:
    return re.sub(r"(?m)^(\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(lines) + "\n")


def overview_page(overview: Header, headers: list[Header]) -> str:
    lines = opening(["twill"], 7, overview.summary.removeprefix("twill: "), "twill.h", "twill")
    lines += prose(overview.text) + [".SH SEE ALSO"]
    for header in headers:
        lines += [".TP", f".BR {page_name(header)} (3)", *filled(f"{header.summary}.")]
    return finish(lines)


def related_pages(header: Header, headers: list[Header]) -> list[str]:
    used = set(re.findall(NAME, header.text + " ".join(e.code + e.text for e in header.entries)))
    return sorted(
        page_name(other)
        for other in headers
        if other is not header and any(used.intersection(entry.names) for entry in other.entries)
    )


def header_page(header: Header, headers: list[Header], is_addon: bool) -> str:
    names = list(dict.fromkeys([page_name(header), *header.calls]))
    addon = header.stem.partition("_")[0]  # <twill/http.h> includes every http_*.h
    include, module = (f"twill/{addon}.h", f"twill-{addon}") if is_addon else ("twill.h", "twill")
    lines = opening(names, 3, header.summary, include, module)
    lines += prose(f"{header.text}\n\nThe rules in twill(7) hold for every call.")
    for entry in header.entries:
        lines += [f".SS {entry.names[0]}", *display(entry.code), *prose(entry.text)]
    lines += [".SH SEE ALSO", *(f".BR {name} (3)," for name in related_pages(header, headers))]
    return finish(lines + [".BR twill (7)"])
