"""Filters an ABI description on standard input down to what the public headers show.

usage: abi_public.py INCLUDE_FOLDER

abidw's own filter tells public headers from private ones by their base names alone, so it would
take a definition in src/fiber/fiber.h for one in twill/fiber.h.
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def hide_opaque_structures(corpus: ElementTree.Element, headers: str) -> None:
    named = set(re.findall(r"\bstruct (twill_\w+)", headers))
    defined = set(re.findall(r"\bstruct (twill_\w+)\s*\{", headers))
    for structure in list(corpus.iter("class-decl")):
        if structure.get("name") in named - defined:
            del structure[:]
            structure.attrib.pop("size-in-bits", None)
            structure.set("is-declaration-only", "yes")


def drop_variables(corpus: ElementTree.Element) -> None:
    """The only one is the private table for libtwill-libc."""
    for symbols in corpus.findall("elf-variable-symbols"):
        corpus.remove(symbols)
    for unit in corpus.findall("abi-instr"):
        unit[:] = [entry for entry in unit if entry.tag != "var-decl"]


def drop_unreachable_types(corpus: ElementTree.Element) -> None:
    units = corpus.findall("abi-instr")
    reached = {entry for unit in units for entry in unit if "elf-symbol-id" in entry.attrib}
    owners: dict[str, list[ElementTree.Element]] = {}
    for unit in units:
        for entry in unit:
            for part in entry.iterfind(".//*[@id]"):
                owners.setdefault(part.attrib["id"], []).append(entry)
            owners.setdefault(entry.get("id", ""), []).append(entry)

    pending = list(reached)
    while pending:
        for part in pending.pop().iter():
            for reference in {"type-id", "naming-typedef-id"} & part.attrib.keys():
                found = set(owners[part.attrib[reference]]) - reached
                reached |= found
                pending += found

    for unit in units:
        unit[:] = [entry for entry in unit if entry in reached]
        if len(unit) == 0:
            corpus.remove(unit)


def main(include_folder: str) -> None:
    headers = "".join(path.read_text("utf-8") for path in Path(include_folder).rglob("*.h"))
    corpus = ElementTree.parse(sys.stdin).getroot()
    hide_opaque_structures(corpus, headers)
    drop_variables(corpus)
    drop_unreachable_types(corpus)
    ElementTree.indent(corpus)
    print(ElementTree.tostring(corpus, encoding="unicode"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
