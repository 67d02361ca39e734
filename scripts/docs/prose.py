"""The little structure that the headers' comments have: paragraphs, lists and displays."""

import re
import textwrap
from dataclasses import dataclass
from typing import Callable, Iterator, Literal

# Quoted code, a call or a manual page, an error, a name with an underscore, or what one points to.
WORD_OF_CODE = re.compile(
    r"`([^`]+)`|(\b\w+\([^()]*\)|(?<!\w)-E[A-Z0-9]+\b|\*?\b[A-Za-z]\w*_\w*|\*\w+|\bNULL\b)"
)


@dataclass(frozen=True)
class Block:
    kind: Literal["paragraph", "item", "display"]
    text: str


def blocks(text: str) -> Iterator[Block]:
    for paragraph in filter(None, text.split("\n\n")):
        if paragraph.startswith("    "):
            yield Block("display", textwrap.dedent(paragraph))
            continue
        lead, *items = re.split(r"(?m)^ ?- ", paragraph)
        if lead:
            yield Block("paragraph", " ".join(lead.split()))
        for item in items:
            yield Block("item", " ".join(item.split()))


def mark_up(text: str, plain: Callable[[str], str], code: Callable[[str], str]) -> str:
    result, done = "", 0
    for match in WORD_OF_CODE.finditer(text):
        result += plain(text[done : match.start()]) + code(match[1] or match[2])
        done = match.end()
    return result + plain(text[done:])
