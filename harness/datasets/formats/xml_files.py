"""XML, as ASDiv is published: an element for each problem, whose attributes and children are its columns."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from harness.datasets.columns import holds_problems
from harness.datasets.formats.records import Record
from harness.errors import HarnessError


def read_xml(path: Path, mapped: Mapping[str, str]) -> list[Record]:
    try:
        root = ElementTree.parse(path).getroot()
    except OSError as error:
        raise HarnessError(f"{path}: {error.strerror}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise HarnessError(f"{path}: not valid XML: {error}") from None
    # All elements of a kind are read, so that one that lacks its answer is reported.
    tag = next((element.tag for element in root.iter() if holds_problems(_names(element), mapped)), None)
    if tag is None:
        return []
    return [Record(number, _columns(element)) for number, element in enumerate(root.iter(tag), 1) if len(element)]


def _names(element: ElementTree.Element) -> Iterator[str]:
    yield from element.attrib
    yield from (child.tag for child in element)


def _columns(element: ElementTree.Element) -> dict[str, Any]:
    """A child that comes several times is a list."""
    texts: dict[str, list[str]] = {}
    for child in element:
        texts.setdefault(child.tag, []).append("".join(child.itertext()))
    return element.attrib | {tag: found if len(found) > 1 else found[0] for tag, found in texts.items()}
