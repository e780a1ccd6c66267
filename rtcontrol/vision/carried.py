"""Encoders, or a base policy, inside another file's metadata, so that this needs nothing beside it."""

import base64
import binascii
from collections.abc import Iterable, Mapping
from pathlib import Path

from rtcontrol.errors import UserError
from rtcontrol.vision.encoder import Encoder, digest_of, keep_in_cache

PREFIX = "rtcontrol.encoder."
BASE = "rtcontrol.base."


def entries_for(encoders: Iterable[Encoder]) -> dict[str, str]:
    return {PREFIX + encoder.digest: base64.b64encode(encoder.graph()).decode() for encoder in encoders}


def entry_for_base(graph: bytes) -> dict[str, str]:
    return {BASE + digest_of(graph): base64.b64encode(graph).decode()}


def unpack(entries: Mapping[str, str | bytes], carrier: Path, prefix: str = PREFIX) -> dict[str, Path]:
    """Each one's file, by its hash. That is worked out anew, so no file can pass an encoder off as another."""
    files = {}
    for key, text in entries.items():
        if key.startswith(prefix):
            try:
                graph = base64.b64decode(text, validate=True)
            except binascii.Error:
                raise UserError(
                    f"the {prefix.split('.')[1]} in {carrier} is damaged: export or copy the file again"
                ) from None
            files[digest_of(graph)] = keep_in_cache(digest_of(graph), graph)
    return files
