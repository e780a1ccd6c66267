"""Which of a bag's topics are those of the robot file."""

from collections.abc import Iterable
from pathlib import Path

from rtcontrol.config.field_paths import full_type
from rtcontrol.errors import UserError

IMAGE = "sensor_msgs/Image"
COMPRESSED_IMAGE = "sensor_msgs/CompressedImage"


class BagTopics:
    """The robot's relative names must all lie in one namespace, which is found from the bag."""

    def __init__(
        self, path: Path, types: dict[str, str], remap: dict[str, str], needed: list[tuple[str, str]]
    ) -> None:
        """`types` has the bag's topics, and `needed` the robot's that must be there, each with its type."""
        self._path = path
        self._types = types
        self._remap = remap
        namespaces = {name[:end] for name in types for end, letter in enumerate(name) if letter == "/"}
        missing = {
            namespace: [topic for topic, kind in needed if not self._match(namespace, topic, kind)]
            for namespace in sorted(namespaces | {""})
        }
        self._namespace = min(missing, key=lambda namespace: len(missing[namespace]))
        if lacked := missing[self._namespace]:
            raise UserError(
                f"{path} has no messages on {_listed(self._absolute(self._namespace, one) for one in lacked)}, "
                f"which the robot file names. It has {_listed(sorted(types)) or 'none'}. Record every sensor "
                "and command, or give a topic's name in the bag as `remap: {FROM: TO}`"
            )
        whole = [namespace for namespace, lacked in missing.items() if not lacked]
        if self._namespace and len(whole) > 1:
            raise UserError(
                f"{path} has this robot's topics in each of {_listed(whole)}: "
                "give their whole names as `remap: {FROM: TO}`"
            )

    def find(self, topic: str, kind: str) -> str | None:
        """Its name in the bag. Raises UserError if it has another type there."""
        name = self._match(self._namespace, topic, kind)
        allowed = (IMAGE, COMPRESSED_IMAGE) if kind == IMAGE else (kind,)
        if name and full_type(self._types[name]) not in allowed:
            raise UserError(
                f"{self._path}: {name} carries {self._types[name]}, but the robot file's `type` for it is {kind}"
            )
        return name

    def _match(self, namespace: str, topic: str, kind: str) -> str | None:
        """The file's own name comes second, as a simulated run ignores `remap`."""
        name = self._absolute(namespace, topic)
        rules = {self._absolute(namespace, old): new for old, new in self._remap.items()}
        names = [self._absolute(namespace, rules.get(name, name)), name]
        if kind == IMAGE:  # as image_transport and `bag.jpeg_quality` name them
            names = [one + ending for one in names for ending in ("", "/compressed", "/compressedDepth")]
        return next((one for one in names if one in self._types), None)

    @staticmethod
    def _absolute(namespace: str, topic: str) -> str:
        return topic if topic.startswith("/") else f"{namespace}/{topic}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))
