"""XML from anywhere, within limits."""

import codecs
import io
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from rtcontrol.errors import UserError

MAX_BYTES = 2 << 20
MAX_DEPTH = 100
MAX_ELEMENTS = 50_000


def read_xml(path: Path) -> Element:
    try:
        with path.open("rb") as file:
            return parse_xml(file.read(MAX_BYTES + 1), str(path))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def parse_xml(data: bytes, source: str) -> Element:
    if len(data) > MAX_BYTES:
        raise UserError(f"{source} is larger than the limit of {MAX_BYTES >> 20} MiB")
    depth = count = 0
    if not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.removeprefix(
            codecs.BOM_UTF8
        ).lstrip()  # a blank first line would make the declaration an error
    try:
        for event, element in iterparse(io.BytesIO(data), ("start", "end")):  # noqa: B007
            depth += 1 if event == "start" else -1
            count += event == "start"
            if depth > MAX_DEPTH:
                raise UserError(f"{source} is nested more than {MAX_DEPTH} deep")
            if count > MAX_ELEMENTS:
                raise UserError(f"{source} has more than {MAX_ELEMENTS:,} elements")
    except DefusedXmlException:
        raise UserError(
            f"{source} declares XML entities, which are never expanded: write their text out"
        ) from None
    except (ParseError, ValueError, LookupError) as error:
        raise UserError(
            f"{source} is not whole XML in the encoding that it states, or else UTF-8: {error}"
        ) from None
    return element
