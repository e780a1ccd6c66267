"""Learning what success looks like from episodes that succeeded and that failed."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rtcontrol.config.values import Pixels, Vector
from rtcontrol.vision.encoder import Encoder

FOLDS = 5
_VARIANTS_OF_A_SUCCESS = 12
_SHIFT = 0.02
"""Of a picture's width. A camera that has been bumped a little must not blind the detector."""
_PENALTY = 1e-4
_NEWTON_STEPS = 25


@dataclass
class LabelledEpisode:
    name: str
    succeeded: bool
    features: Vector
    """(frames, features)"""
    undone: int
    """How many of its first frames surely show no success. To call one there is a false alarm."""
    successes: Vector
    """(variants, features), of its last frame. A failure has none."""
    unfinished: Vector
    """The same of some frames that show no success, or the variation itself would tell the two apart."""
    thumbnails: list[bytes]


class Verdict(NamedTuple):
    """Of a detector that never saw the episode."""

    episode: LabelledEpisode
    is_false_alarm: bool
    is_found: bool
    frame: int
    probability: float
    """Those of its worst moment: the least sure success, or the likeliest frame that is none."""

    @property
    def wrongness(self) -> float:
        is_too_early = self.frame < self.episode.undone
        return self.probability if is_too_early else 1 - self.probability


def label_episode(
    name: str,
    frames: Sequence[list[Pixels]],
    encoders: Sequence[Encoder],
    succeeded: bool,
    unsure: int,
    random: np.random.Generator,
) -> LabelledEpisode:
    """Each frame has a picture for each encoder. `unsure` frames before a success's last may look like one too."""

    def encoded(pictures: Sequence[Pixels]) -> Vector:
        return np.concatenate([one.encode(picture) for one, picture in zip(encoders, pictures, strict=True)])

    def varied(index: int) -> Vector:
        return encoded([_varied(picture, random) for picture in frames[index]])

    features = np.array([encoded(pictures) for pictures in frames])
    undone = max(0, len(frames) - 1 - unsure) if succeeded else len(frames)
    successes = [features[-1], *(varied(-1) for _ in range(_VARIANTS_OF_A_SUCCESS))] if succeeded else []
    unfinished = [varied(index) for index in random.permutation(undone)[:_VARIANTS_OF_A_SUCCESS]]
    return LabelledEpisode(
        name,
        succeeded,
        features,
        undone,
        np.reshape(successes, (-1, features.shape[1])),
        np.reshape(unfinished, (-1, features.shape[1])),
        [_thumbnail(pictures) for pictures in frames],
    )


def fit(episodes: Sequence[LabelledEpisode]) -> tuple[Vector, float]:
    """The weights and the bias of a logistic regression in which both kinds of frame weigh the same."""
    successes = np.concatenate([one.successes for one in episodes])
    others = np.concatenate(
        [part for one in episodes for part in (one.features[: one.undone], one.unfinished)]
    )
    x = np.concatenate((successes, others), dtype=np.float64)
    is_success = np.arange(len(x)) < len(successes)
    shares = np.where(is_success, 0.5 / len(successes), 0.5 / len(others))
    mean = x.mean(0)
    deviation = x.std(0) + 1e-3 * np.median(x.std(0)) + 1e-12
    x = np.column_stack(((x - mean) / deviation, np.ones(len(x))))
    weights = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        probability = _sigmoid(x @ weights)
        gradient = x.T @ (shares * (probability - is_success)) + _PENALTY * weights
        hessian = (x.T * shares * probability * (1 - probability)) @ x + _PENALTY * np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        weights -= step
        if np.abs(step).max() < 1e-4:
            break
    scaled = weights[:-1] / deviation
    return scaled, float(weights[-1] - scaled @ mean)


def cross_validate(episodes: Sequence[LabelledEpisode], threshold: float) -> list[Verdict]:
    """Each episode is judged by a detector that learned from the other folds."""
    ordered = sorted(episodes, key=lambda one: one.succeeded)  # so that each fold gets both kinds
    verdicts = []
    for fold in range(FOLDS):
        weights, bias = fit([one for number, one in enumerate(ordered) if number % FOLDS != fold])
        verdicts += [
            _judge(one, _sigmoid(one.features @ weights + bias), threshold) for one in ordered[fold::FOLDS]
        ]
    return verdicts


def precision_and_recall(verdicts: Sequence[Verdict]) -> tuple[float, float]:
    """A success that is called too early counts against both, as that would have ended its episode."""
    found = sum(one.is_found for one in verdicts)
    called = found + sum(one.is_false_alarm for one in verdicts)
    return found / max(1, called), found / sum(one.episode.succeeded for one in verdicts)


def _judge(episode: LabelledEpisode, probabilities: Vector, threshold: float) -> Verdict:
    """By two frames in a row, as a robot file's default is. The last frame stands for what would have come next."""
    lasting = np.minimum(probabilities, np.append(0, probabilities[:-1]))
    lasting[-1] = probabilities[-1] if episode.succeeded else lasting[-1]
    early, late = np.split(lasting, [episode.undone])
    is_false_alarm = bool((early >= threshold).any())
    is_found = not is_false_alarm and bool((late >= threshold).any())
    moments = [int(part.argmax()) + first for part, first in ((early, 0), (late, len(early))) if len(part)]
    verdicts = [Verdict(episode, is_false_alarm, is_found, at, float(lasting[at])) for at in moments]
    return max(verdicts, key=lambda one: one.wrongness)


def _sigmoid(scores: Vector) -> Vector:
    return (1 + np.tanh(scores / 2)) / 2


def _varied(picture: Pixels, random: np.random.Generator) -> Pixels:
    _, height, width = picture.shape
    most = max(1, round(_SHIFT * width))
    top, left = random.integers(2 * most + 1, size=2)
    padded = np.pad(picture, ((0, 0), (most, most), (most, most)), "edge")
    shaded = padded[:, top : top + height, left : left + width] * random.uniform(0.9, 1.1)
    return shaded.clip(0, 255).astype(np.uint8)


def _thumbnail(pictures: Sequence[Pixels]) -> bytes:
    """Side by side, as a JPEG, so that long runs fit into memory."""
    from PIL import Image

    height = max(picture.shape[1] for picture in pictures)
    colours = (np.broadcast_to(picture, (3, *picture.shape[1:])) for picture in pictures)
    row = np.concatenate(
        [np.pad(one, ((0, 0), (0, height - one.shape[1]), (0, 0))) for one in colours], axis=2
    )
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(row.transpose(1, 2, 0))).save(file, "JPEG", quality=85)
    return file.getvalue()
