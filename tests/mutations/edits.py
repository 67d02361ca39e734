"""Finds and replaces C code by its tokens, so that layout and comments do not matter."""

import re
from dataclasses import dataclass

TOKEN = re.compile(
    r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\$\d|\w+|\S)""", re.DOTALL
)
WILDCARD = re.compile(r"\$\d")
DEPTH = {"(": 1, "{": 1, "[": 1, ")": -1, "}": -1, "]": -1}


class EditError(Exception):
    """The code is not as the edit expects."""


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int


def tokenize(source: str) -> list[Token]:
    return [Token(m[1], m.start(), m.end()) for m in TOKEN.finditer(source) if m[1]]


def functions(source: str) -> dict[str, list[Token]]:
    """The body of each function that the source defines."""
    tokens = tokenize(source)
    bodies: dict[str, list[Token]] = {}
    depth = 0
    name = ""
    opening: int | None = None
    for at, token in enumerate(tokens):
        if depth == 0 and token.text == "(":
            name = tokens[at - 1].text
        elif depth == 0 and token.text == "{":
            opening = at if tokens[at - 1].text == ")" else None
        depth += DEPTH.get(token.text, 0)
        if depth == 0 and token.text == "}" and opening is not None:
            bodies[name] = tokens[opening : at + 1]
    return bodies


def match(tokens: list[Token], at: int, pattern: list[str]) -> list[tuple[int, int]] | None:
    """The range of tokens that each part of the pattern takes, if it matches from `at`."""
    if not pattern:
        return []
    is_wildcard = WILDCARD.fullmatch(pattern[0]) is not None
    depth = 0
    for end in range(at + 1, len(tokens) + 1):
        depth += DEPTH.get(tokens[end - 1].text, 0)
        if (depth < 0) if is_wildcard else (tokens[at].text != pattern[0]):
            break
        if not is_wildcard or depth == 0:
            rest = match(tokens, end, pattern[1:])
            if rest is not None:
                return [(at, end), *rest]
        if not is_wildcard:
            break
    return None


def edit(source: str, function: str | None, old: str, new: str) -> str:
    """Replaces the one occurrence of `old` in a function, or in the whole source.

    In `old`, each of $1 to $9 takes the fewest tokens it can, with their brackets balanced. In
    `new` it stands for what it took.
    """
    tokens = tokenize(source) if function is None else functions(source).get(function)
    if tokens is None:
        raise EditError(f"there is no function {function}")
    pattern = [token.text for token in tokenize(old)]
    found = [ranges for at in range(len(tokens)) if (ranges := match(tokens, at, pattern))]
    if len(found) != 1:
        raise EditError(f"`{old}` occurs {len(found)} times in {function or 'the file'}")
    spans = [(tokens[first].start, tokens[end - 1].end) for first, end in found[0]]
    taken = {part: source[start:end] for part, (start, end) in zip(pattern, spans)}
    if any(wildcard not in taken for wildcard in WILDCARD.findall(new)):
        raise EditError(f"`{new}` has a wildcard that `{old}` does not")
    replacement = WILDCARD.sub(lambda wildcard: taken[wildcard[0]], new)
    return source[: spans[0][0]] + replacement + source[spans[-1][1] :]
