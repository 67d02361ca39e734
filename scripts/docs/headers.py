"""Reads the public headers: the opening comment of each, and its declarations with theirs."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

NAME = r"\b(?:twill|TWILL)_\w+"

# Conditionals, which hold only machinery, the lines that every header has, and others' types.
PLUMBING = re.compile(
    r"^#if(?!ndef TWILL_\w*H$)(?s:.*?)^#endif$"
    r"|^(?:#(?:ifndef|endif|include|undef|define (?:TWILL_\w*_H$|TWILL_API))|TWILL_\w+_DECLS).*"
    r"|^struct \w+;.*",
    re.MULTILINE,
)


class HeaderError(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    """A declaration, or several that stand together under one comment."""

    names: tuple[str, ...]
    code: str
    text: str
    is_call: bool


@dataclass(frozen=True)
class Header:
    path: str  # as a program includes it
    summary: str  # the opening comment's first sentence
    text: str  # the rest of that comment
    entries: tuple[Entry, ...]

    @property
    def stem(self) -> str:
        return Path(self.path).stem

    @property
    def calls(self) -> list[str]:
        return [entry.names[0] for entry in self.entries if entry.is_call]


def comment_text(comment: str) -> str:
    inside = re.sub(r"\A/\*\*? ?|\s*\*/\Z", "", comment)
    return re.sub(r"(?m)^ \* ?", "", inside).strip("\n")


def declared_names(code: str) -> list[str]:
    code = re.sub(r"(?s)/\*.*?\*/", "", code)
    if code.startswith("TWILL_API"):
        return re.findall(rf"({NAME})\(", code)[:1]
    names = re.findall(rf"(?m)^(?:typedef [^{{(\n]*|\}} )({NAME});", code)
    names += re.findall(rf"(?m)^typedef [^{{(\n]*\(\*({NAME})\)", code)
    names += re.findall(rf"(?m)^extern [^;]* ({NAME});", code)
    for enumerators in re.findall(r"\benum\b[^{;]*\{([^}]*)\}", code):
        names += re.findall(NAME, enumerators)
    return names + re.findall(r"(?m)^#define (\w+)", code)


def split_declarations(source: str) -> Iterator[tuple[str, str]]:
    """Yields a comment, which may be empty, and the code up to a blank line or the next one."""
    comment, code = "", ""
    for piece in re.findall(r"(?m)^/\*(?s:.*?)\*/|^.*\n", source + "\n"):
        is_open = code.count("{") > code.count("}")
        if code and not is_open and (piece == "\n" or piece.startswith(("/*", "TWILL_API"))):
            yield comment, code.rstrip()
            comment, code = "", ""
        if piece.startswith("/*") and not code:
            comment = piece
        elif piece != "\n" or code:
            code += piece
        else:
            comment = ""


def without_markers(code: str) -> str:
    """Drops TWILL_API and attributes, and keeps continued lines aligned."""
    code = re.sub(r"\s*__attribute__\(\(.*\)\)", "", code)
    return re.sub(r"(?m)^(?:TWILL_API | {10})", "", code)


def read_entry(path: str, comment: str, code: str) -> Entry:
    is_call = code.startswith("TWILL_API")
    names = declared_names(code)
    text = comment_text(comment) if comment.startswith("/**") else ""
    if not names:
        raise HeaderError(f"include/{path}: cannot tell what this declares: {code}")
    if is_call and not text:
        raise HeaderError(f"include/{path}: {names[0]} has no /** */ comment")
    return Entry(tuple(names), without_markers(code) if is_call else code, text, is_call)


def read_header(include: Path, path: str) -> Header:
    source = (include / path).read_text(encoding="utf-8")
    opening = re.match(r"(?s)/\*.*?\*/", source)
    parts = opening and re.fullmatch(r"(?s)(.+?)\.(?:\s+(.*))?", comment_text(opening[0]))
    if not opening or not parts:
        raise HeaderError(f"include/{path}: it must open with a comment that sums it up")
    body = PLUMBING.sub("", source[opening.end() :])
    entries = tuple(read_entry(path, *found) for found in split_declarations(body))
    header = Header(path, " ".join(parts[1].split()), parts[2] or "", entries)
    for name in re.findall(rf"(?m)^ *TWILL_API [^(]*({NAME})\(", source):
        if name not in header.calls:
            raise HeaderError(f"include/{path}: {name} is hidden from the reference")
    return header
