"""Writes the reference as one page of Markdown."""

import re

from headers import Entry, Header
from pages import anchor_of
from prose import blocks, mark_up

NOTICE = "Generated from include/ by ./dev docs. Edit the headers, not this."


def escape(text: str) -> str:
    return re.sub(r"([\\*_<\[|])", r"\\\1", text)


class Reference:
    def __init__(self, overview: Header, headers: list[Header]) -> None:
        self.overview = overview
        self.headers = headers
        self.anchors = {
            name: anchor_of(entry.names[0])
            for header in headers
            for entry in header.entries
            for name in entry.names
        }

    def code(self, text: str) -> str:
        return f"[`{text}`](#{self.anchors[text]})" if text in self.anchors else f"`{text}`"

    def prose(self, text: str) -> list[str]:
        parts: list[str] = []
        for block in blocks(text):
            line = mark_up(block.text, escape, self.code)
            if block.kind == "display":
                parts.append(f"```text\n{block.text}\n```")
            elif block.kind == "paragraph":
                parts.append(line)
            elif parts and parts[-1].startswith("- "):
                parts[-1] += f"\n- {line}"
            else:
                parts.append(f"- {line}")
        return parts

    def entry(self, entry: Entry) -> list[str]:
        return [f"### {entry.names[0]}", f"```c fragment\n{entry.code}\n```"] + self.prose(
            entry.text
        )

    def contents(self) -> str:
        rows = ["| header | subject |", "|---|---|"]
        for header in self.headers:
            summary = mark_up(header.summary, escape, self.code)
            rows.append(f"| [{header.path}](#{anchor_of(header.path)}) | {summary} |")
        return "\n".join(rows)

    def render(self) -> str:
        parts = [
            f"<!-- {NOTICE} -->",
            "# Reference",
            "`<twill.h>` includes every header but those of the TLS, DNS and HTTP libraries. The "
            "same text is\ninstalled as manual pages: try `man 7 twill` or `man twill_spawn`.",
            self.contents(),
            "## Rules",
            *self.prose(self.overview.text),
        ]
        for header in self.headers:
            parts += [f"## {header.path}", *self.prose(f"{header.summary}.\n\n{header.text}")]
            for entry in header.entries:
                parts += self.entry(entry)
        return "\n\n".join(parts) + "\n"
