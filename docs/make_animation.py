"""Train the quadruped, and film it at three stages for the README: `python docs/make_animation.py`.

It needs OpenGL, for which OSMesa is enough.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import rtcontrol

ROBOT = "quadruped"
RATE_HZ = 20
STAGES = (300, 1200, 6000)
"""The steps of one run after which its policy is filmed."""
SECONDS = 4
TICKS_A_FRAME = 2
PANEL = 256, 192
CAPTION_HEIGHT = 26
GAP = 4
COLOURS = 32


def train_until(run: Path, steps: int) -> None:
    start = ["--resume"] if run.exists() else [ROBOT, "--lockstep", "--seed=0"]
    words = ["train", *start, f"--out={run}", f"--steps={steps}"]
    subprocess.run([sys.executable, "-m", "rtcontrol", *words], check=True)


def film(run: Path) -> list[Image.Image]:
    """The start of the episode that `rtcontrol eval` scores first. After a fall, the picture stands still."""
    policy = rtcontrol.load_policy(run)
    pictures = []
    with rtcontrol.make_env(ROBOT, render_mode="rgb_array") as env:
        observation, _ = env.reset(seed=0)
        is_over = False
        for tick in range(SECONDS * RATE_HZ):
            if tick % TICKS_A_FRAME == 0:
                pictures.append(Image.fromarray(env.render()).resize(PANEL, Image.Resampling.BOX))
            if not is_over:
                observation, _, terminated, truncated, _ = env.step(policy(observation))
                is_over = terminated or truncated
    return pictures


def side_by_side(pictures: tuple[Image.Image, ...]) -> Image.Image:
    width, height = PANEL
    frame = Image.new("RGB", (len(pictures) * (width + GAP) - GAP, height + CAPTION_HEIGHT), "white")
    font = ImageFont.load_default(15)
    for place, (picture, steps) in enumerate(zip(pictures, STAGES, strict=True)):
        left = place * (width + GAP)
        frame.paste(picture, (left, 0))
        centre = left + width / 2, height + CAPTION_HEIGHT / 2
        ImageDraw.Draw(frame).text(centre, f"after {steps / RATE_HZ:g} s of practice", "black", font, "mm")
    return frame


def main() -> None:
    films = []
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        for steps in STAGES:
            train_until(run, steps)
            films.append(film(run))
            print(f"after {steps} steps, the returns are {rtcontrol.evaluate(run, episodes=3)}")
    frames = [side_by_side(pictures) for pictures in zip(*films, strict=True)]
    # One palette and no dithering, so that what stands still costs nothing.
    palette = frames[0].quantize(COLOURS, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    path = Path(__file__).with_name("learning.gif")
    first.save(path, save_all=True, append_images=rest, duration=1000 * TICKS_A_FRAME / RATE_HZ, loop=0)
    print(f"wrote {path}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
