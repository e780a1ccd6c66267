"""Runs of stored steps with every state along them, so that their actions can be drawn again."""

from typing import NamedTuple

import torch
from torch import Tensor

from rtcontrol.learn.replay.uniform import Replay


class Stretches(NamedTuple):
    """B runs. Each keeps its first actions as they were stored, and then has n steps to redraw.

    A run ends at a break, but always has a step to redraw.
    """

    observation: Tensor
    """(B, obs): where the run starts"""
    states: Tensor
    """(B, n + 1, obs): before each step to redraw, and after the last"""
    weights: Tensor
    """(B, n): the discount from the start to each of those steps. 0 past the run's end."""
    reward: Tensor
    """(B,): Σ γⁱrᵢ over the whole run"""
    discount: Tensor
    """(B,): γᵏ(1 − d) at its end"""
    images: Tensor
    """(B, n + 2, channels, height, width): of `observation`, then of `states`. Without a camera, (B, 0)."""


def stretches(replay: Replay, rows: Tensor, kept: int, redrawn: int) -> Stretches:
    first = step = replay.gather(rows, 1)
    reward = torch.zeros_like(first.reward)
    discount = torch.ones_like(first.reward)
    for _ in range(kept):
        (earned, fading) = replay.outcomes(rows)
        later = replay.following(rows)
        goes_on = later != rows
        rows = later
        reward = torch.where(goes_on, reward.addcmul(discount, earned), reward)
        discount = torch.where(goes_on, discount * fading, discount)
    if kept:
        step = replay.gather(rows, 1)

    steps = [step]
    weights = [discount]
    reward = reward.addcmul(discount, step.reward)
    discount = discount * step.discount
    for _ in range(redrawn - 1):
        later = replay.following(rows)
        goes_on = later != rows
        rows = later
        step = replay.gather(later, 1)
        steps.append(step)
        weights.append(discount * goes_on)
        reward = reward.addcmul(weights[-1], step.reward)
        discount = torch.where(goes_on, discount * step.discount, discount)

    states = torch.stack([steps[0].observation, *(step.next_observation for step in steps)], dim=1)
    images = first.observation[:, :0]
    if hasattr(first, "image"):
        seen = [(first, "image"), (steps[0], "image"), *((step, "next_image") for step in steps)]
        images = torch.stack([getattr(step, name) for step, name in seen], dim=1)
    return Stretches(first.observation, states, torch.stack(weights, dim=1), reward, discount, images)
