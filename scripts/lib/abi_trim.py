"""Prints the ABI description NEW without the fields that were appended since OLD.

usage: abi_trim.py OLD NEW

A structure whose first field is its own size may grow at its end. abidiff can be told to allow
that, but then overlooks every other change to the structure too. A field put in what used to be
padding stays in, and so fails the comparison: older programs leave those bytes unset.
"""

import sys
from collections.abc import Iterator
from xml.etree import ElementTree


def growable_structures(corpus: ElementTree.Element) -> Iterator[ElementTree.Element]:
    for structure in corpus.iter("class-decl"):
        first_field = structure.find("data-member/var-decl")
        if first_field is not None and first_field.get("name") == "size":
            yield structure


def name_of(field: ElementTree.Element) -> str:
    return field[0].attrib["name"]


def trim(new: ElementTree.Element, old: ElementTree.Element) -> None:
    old_bits = int(old.attrib["size-in-bits"])
    old_names = {name_of(field) for field in old.findall("data-member")}
    for field in new.findall("data-member"):
        appended = int(field.attrib["layout-offset-in-bits"]) >= old_bits
        if appended and name_of(field) not in old_names:
            new.remove(field)
            new.set("size-in-bits", str(old_bits))


def main(old_path: str, new_path: str) -> None:
    old = {
        structure.get("name"): structure
        for structure in growable_structures(ElementTree.parse(old_path).getroot())
    }
    new = ElementTree.parse(new_path).getroot()
    for structure in list(growable_structures(new)):
        if structure.get("name") in old:
            trim(structure, old[structure.get("name")])
    print(ElementTree.tostring(new, encoding="unicode"))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2])
