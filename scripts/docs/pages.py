"""Reads a page of Markdown, with the parser that GitHub uses."""

import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass(frozen=True)
class CodeBlock:
    place: str
    line: int
    info: str  # what follows the opening fence
    text: str


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def line_of(node: ElementTree.Element) -> int:
    return int(node.get("sourcepos", "1:").split(":")[0])


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        command = ["cmark-gfm", "--extension", "table", "--to", "xml", "--sourcepos"]
        parsed = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True)
        self.tree = ElementTree.fromstring(parsed.stdout)

    def nodes(self, tag: str) -> list[ElementTree.Element]:
        return self.tree.findall(f".//{{*}}{tag}")

    def anchors(self) -> set[str]:
        """A heading that comes again gets -1, -2 and so on."""
        counts = Counter(
            anchor_of("".join(part.text or "" for part in heading.iter() if len(part) == 0))
            for heading in self.nodes("heading")
        )
        return {f"{name}-{i}" if i else name for name, n in counts.items() for i in range(n)}

    def links(self) -> list[tuple[int, str]]:
        nodes = self.nodes("link") + self.nodes("image")
        return [(line_of(node), node.attrib["destination"]) for node in nodes]

    def code_blocks(self) -> list[CodeBlock]:
        return [
            CodeBlock(str(self.path), line_of(node), node.get("info", ""), node.text or "")
            for node in self.nodes("code_block")
        ]
