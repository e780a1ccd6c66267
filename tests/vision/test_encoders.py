"""A pretrained encoder as an observation term."""

import json
import re
import shutil

import numpy as np
import pytest
import torch
from support.arms import LIFT, Played, arm
from support.commands import SMALL_LEARNER, logged
from support.encoders import WIDTH, resnet_weights, write_resnet_folder, write_seeing_arm
from torch.nn import functional

import rtcontrol as api
from rtcontrol.catalog import find_robot
from rtcontrol.config.assets import share_folder
from rtcontrol.config.contract import contract_of
from rtcontrol.errors import UserError
from rtcontrol.onnx_session import open_session
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.vision.encoder import Encoder, Recipe, cached
from rtcontrol.vision.graphs import GraphWriter, port
from rtcontrol.vision.resnet import write_resnet

CPU = "CPUExecutionProvider"


@pytest.mark.parametrize("depth", [2, 3])
def test_the_graph_is_the_resnet_that_torch_computes(depth):
    arrays = resnet_weights(depth)
    weights = {name: torch.from_numpy(value) for name, value in arrays.items()}

    def layer(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return functional.batch_norm(
            x, *(weights[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias"))
        )

    pixels = torch.randn(1, 3, 40, 56, generator=torch.Generator().manual_seed(0))
    x = functional.max_pool2d(layer(pixels, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for name, stride in ("layer1.0", 1), ("layer1.1", 1), ("layer2.0", 2), ("layer2.1", 1):
        y = x
        for number, step in enumerate((stride, 1) if depth == 2 else (1, stride, 1), 1):
            y = layer(y.relu() if number > 1 else y, f"{name}.conv{number}", f"{name}.bn{number}", step)
        x = (y + (layer(x, f"{name}.downsample.0", f"{name}.downsample.1", 2) if stride == 2 else x)).relu()

    graph = GraphWriter("test")
    output = write_resnet(graph, "pixels", arrays, 2)
    model = graph.model([port("pixels", pixels.shape)], [port(output, x.shape)])
    (found,) = open_session(model.SerializeToString()).run(None, {"pixels": pixels.numpy()})
    np.testing.assert_allclose(found, x, atol=1e-4)


def with_a_square(left, top):
    picture = np.full((3, 84, 112), 120, np.uint8)
    picture[:, top : top + 14, left : left + 14] = np.reshape([230, 20, 20], (3, 1, 1))
    return picture


@pytest.mark.parametrize("model", ["default", pytest.param("facebook/dinov2-small", marks=pytest.mark.slow)])
def test_the_features_of_a_model_from_the_hub_say_where_a_thing_is(model):
    encoder = Encoder(model, Recipe(112, 84), CPU)
    places = np.random.default_rng(0).integers([98, 70], size=(90, 2))
    x = np.array([encoder.encode(with_a_square(*place)) for place in places], np.float64)
    x = (x - x[:70].mean(0)) / (x[:70].std(0) + 1e-3)
    weights = np.linalg.solve(x[:70].T @ x[:70] + np.eye(192), x[:70].T @ (places[:70] - places[:70].mean(0)))
    assert np.abs(x[70:] @ weights + places[:70].mean(0) - places[70:]).mean() < 5  # guessing is off by 21


def test_it_is_converted_once_and_the_same_anywhere_and_new_weights_are_another(folder, monkeypatch):
    recipe = Recipe(32, 32, keypoints=WIDTH)
    first = Encoder(str(write_resnet_folder(folder / "one")), recipe, CPU)
    assert first.digest == Encoder(str(write_resnet_folder(folder / "two")), recipe, CPU).digest
    shutil.rmtree(folder / "two")
    assert first.digest != Encoder(str(write_resnet_folder(folder / "two", seed=1)), recipe, CPU).digest
    monkeypatch.setattr("rtcontrol.vision.conversion.convert", None)
    assert Encoder(first.source, recipe, CPU).digest == first.digest


def test_the_features_are_in_the_state_and_the_frames_in_the_log(rtcontrol, folder, needs_opengl):
    robot = write_seeing_arm(folder)
    assert (
        rtcontrol("record", robot, "--lockstep", "--policy", LIFT, "--episodes", 1, "--out", "demos").status
        == 0
    )
    description = find_robot(robot, {})
    assert description.spaces.frame is None and description.images.shape == (4, 32, 48)
    step = logged("demos")[7]
    side, wrist = description.images.pictures(step["frame"])
    assert (side.shape, wrist.shape) == ((3, 32, 48), (1, 24, 24)) and wrist.std() > 10
    assert step["frame"].sum() == side.sum() + wrist.sum()
    encoders = description.images.encoders
    assert step["observation"][3:27].tolist() == encoders[0].encode(side).tolist()
    assert step["observation"][29:53].tolist() == encoders[1].encode(wrist).tolist()
    assert contract_of(description)["images.1.encoder"] == encoders[1].digest


@pytest.mark.parametrize(
    ("recorded", "wanted"),
    [
        ("frames: 2", "encoder: model, keypoints: 4, stage: 2, history: {length: 3, start: zeros}"),
        ("encoder: model, keypoints: 8", "encoder: other, keypoints: 8, history: {ages: [0, 2]}"),
    ],
)
def test_a_log_that_is_encoded_anew_is_what_the_robot_would_have_seen(
    rtcontrol, folder, needs_opengl, recorded, wanted
):
    write_resnet_folder(folder / "other", seed=1)
    for name, keys in ("old", recorded), ("new", wanted):
        robot = write_seeing_arm(folder, f"{name}.yaml", keys)
        words = "--lockstep", "--policy", LIFT, "--episodes", 2, "--set=episode_seconds=0.6"
        assert rtcontrol("record", robot, *words, "--out", name).status == 0
    notices = []
    steps = np.concatenate(
        [records for _, records, _ in read_dataset("old", find_robot("new.yaml", {}), notices.append)]
    )
    for field in "observation", "next_observation", "action", "frame":
        assert steps[field].tolist() == logged("new")[field].tolist()
    assert "encoded anew" in notices[0]
    with pytest.raises(UserError, match=r"images\.1\.resize"):
        list(read_dataset("old", find_robot("new.yaml", {"observation.3.resize": [20, 20]}), print))


@pytest.mark.parametrize("ending", ["onnx", pytest.param("pt", marks=pytest.mark.slow)])
def test_a_run_and_an_export_need_neither_the_model_nor_the_cache(rtcontrol, folder, needs_opengl, ending):
    robot = write_seeing_arm(folder)
    assert rtcontrol("train", robot, "--lockstep", "--steps", 40, "--out", "run", *SMALL_LEARNER).status == 0
    assert rtcontrol("export", "run", "--out", f"policy.{ending}").status == 0
    words = "--episodes", 1, "--json", "--set=episode_seconds=0.3"
    write_resnet_folder(folder / "other", seed=1)
    refused = rtcontrol(
        "eval", "run/policy.onnx", "--robot", robot, "--set=observation.1.encoder=other", *words
    )
    assert refused.status == 2 and "images.0.encoder" in refused.err
    shutil.rmtree(folder / "model")
    (folder / "model").mkdir()
    shutil.rmtree(cached("").parent)
    (folder / "run").rename(folder / "moved")
    for policy in ("moved",), (f"policy.{ending}", "--robot", robot):
        result = rtcontrol("eval", *policy, *words)
        assert result.status == 0 and len(json.loads(result.out)["returns"]) == 1, result.err
    with api.make_env("moved/robot.yaml") as env:
        assert env.reset()[0].shape == env.observation_space.shape == (58,)


def test_the_pixels_of_two_large_cameras_and_a_small_one_fit_a_frame():
    sensors = {f"sensors.{name}": {"topic": name, "type": "Image"} for name in "abc"}
    terms = [
        {"from": f"{name}.image", "resize": [side, side]}
        for name, side in zip("abc", (224, 224, 96), strict=True)
    ]
    description = arm(sensors | {"observation": terms})
    assert description.spaces.frame == (9, 224, 224)
    assert [key for key in contract_of(description) if "resize" in key] == ["images.2.resize"]


def test_the_simulator_renders_depth_in_metres(folder, needs_opengl):
    (folder / "scene.xml").write_text(
        f'<mujoco><include file="{share_folder() / "sim" / "arm-reach" / "arm.xml"}"/>'
        '<worldbody><camera name="above" pos="0.6 0.6 0.8"/></worldbody></mujoco>'
    )
    camera = {"topic": "depth", "type": "Image", "camera": "above", "depth": True}
    term = {"from": "depth.image", "resize": [16, 16], "as": "gray", "value_range": [0, 1]}
    robot = Played(arm({"sim": {"scene": "scene.xml"}, "sensors.depth": camera, "observation": [term]}))
    assert set(robot.loop.readings.frame.ravel()) == {round(0.8 * 255)}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("encoder: model", "has only 8 channels"),
        ("encoder: model, keypoints: 8, stage: 3", "cannot make one of .*layer3.0"),
        ("encoder: model, keypoints: 8, frames: 2", "give the term a `history`"),
        ("keypoints: 8", "`keypoints` does not apply to side.image without an `encoder`"),
        ("encoder: model, observed: false", "with `observed: false`"),
        ("encoder: vit", "only resnet18, .* not vit_tiny"),
        ("encoder: pickled", "has no model.safetensors"),
        ("encoder: cut", "cannot make one of"),
        ("encoder: none.onnx", "cannot read .*none.onnx"),
        ("encoder: cut.onnx", "cut.onnx is cut or damaged"),
        ("encoder: no/such/model", "is no folder or file, and cannot be downloaded"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(rtcontrol, folder, keys, cause):
    write_resnet_folder(folder / "vit", architecture="vit_tiny")
    (write_resnet_folder(folder / "pickled") / "model.safetensors").rename(
        folder / "pickled" / "pytorch_model.bin"
    )
    (write_resnet_folder(folder / "cut") / "model.safetensors").write_bytes(b"\x10\0\0")
    (folder / "cut.onnx").write_bytes(b"\x08\x08\x12")
    result = rtcontrol("train", write_seeing_arm(folder, side=keys), "--lockstep", "--out", "run")
    assert (
        result.status == 2
        and re.search(cause, " ".join(result.err.split()))
        and not (folder / "run").exists()
    )


def test_pixels_and_features_do_not_mix(folder):
    with pytest.raises(UserError, match="the pixels of all image terms or of none"):
        find_robot(write_seeing_arm(folder, wrist=""), {})
