import shlex
import socket
import subprocess
import sys

import onnx
import pytest
from support.robots import write_root_policy

from rtcontrol.config.assets import builtin_models
from rtcontrol.policies.freeze import with_checksum


@pytest.fixture
def files(folder):
    shipped = builtin_models()["pendulum"].read_bytes()
    (folder / "cut.onnx").write_bytes(shipped[: len(shipped) // 2])
    (folder / "empty.onnx").touch()
    (folder / "cut.pt").write_bytes(b"PK\x03\x04 and no more")
    for name in "taken", "mine", "rover", "learner":
        (folder / name).mkdir()
    (folder / "rover" / "robot.yaml").write_text("extends: pendulum")
    (folder / "learner" / "settings.json").write_text('{"format": 1, "bind": "tcp://127.0.0.1:5755"}')
    (folder / "taken" / "notes.txt").write_text("mine")
    (folder / "broken.py").write_text("\n\nimport no_such_module\n")
    (folder / "mistyped.py").write_text(
        "import rtcontrol\nclass Reach(rtcontrol.Task):\n    def reward(self, a, b, c): return a['joint.position']\n"
    )
    write_root_policy(folder)
    return sorted(folder.rglob("*"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train pendlum", "Did you mean 'pendulum'? Valid choices: arm-lift, "),
        ("train Pendulum-v9", "cannot make the Gymnasium environment"),
        ("train nothing:Thing-v0", "No module named 'nothing'"),
        pytest.param(f"eval {'x' * 300}", "File name too long", id="long name"),
        ("train rover", "both a built-in robot and a folder here: name rover/robot.yaml or "),
        ("train pendulum --lockstep --demos nothing.npz --out mine", "nothing.npz"),
        ("train --resume --out learner", "is a learner's folder: go on with `learn --resume`"),
        ("export learner --out learner/policy.onnx", "is a run's own policy"),
        ("train gone.yaml", "there is no robot file gone.yaml"),
        (
            "train --algo sca",
            "Valid choices: bc, crossq, dcac, ddpg, diffusion-ql, dqn, history-sac, ppo, residual, rtac, sac, td3",
        ),
        (
            "train --algo rtac --delay 0",
            "Algorithms that fit: crossq, ddpg, diffusion-ql, history-sac, ppo, sac, td3",
        ),
        ("train CartPole-v1 --algo td3", "Algorithms that fit: crossq, dcac, dqn, ppo, sac"),
        ("train --demos gone.npz", "there is no gone.npz"),
        ("train --demos broken.py", "neither an HDF5 nor an .npz"),
        ("train --algo ppo --demos cut.pt", "cannot use --demos"),
        ("learn pendulum --offline cut.pt --updates 5", "cut or damaged"),
        ("learn pendulum --offline cut.pt", "needs --updates"),
        ("learn pendulum --updates 5", "no meaning without --offline"),
        ("record pendulum", "add operator.joy"),
        ("record pendulum --policy pendulum", "go together"),
        ("record pendulum --listen --delay 1", "gives data at delay 0"),
        ("train --algo dqn", "one set of choices"),
        ("train --algo ppo --set algo.extra_loss=broken.py:loss", "broken.py, line 3"),
        ("train --set algo.learning_rate=1", "unknown key 'learning_rate'"),
        ("train --set algo.batch_size=many", "algo.batch_size: should be a valid integer"),
        pytest.param("train --set algo.replay_size=1e14", "replay_size", marks=pytest.mark.slow),
        ("train --lockstep --set algo.replay_size=1e14", "replay_size"),
        ("train --set rate_hz", "KEY=VALUE"),
        ("train --set action.low=5", "low (5) must be below high (2)"),
        ("train --set action.joints=[elbow]", "unknown joint 'elbow'. Valid choices: hinge"),
        ("train --set action.interface=velocity", "has no velocity actuator"),
        ("train --set task=swing", "Valid choices: approach_goal, drive_to_goal, from_topics"),
        ("train --set task=broken.py:Reach", "broken.py, line 3"),
        ("train --set sim.scene=broken.py", "MuJoCo cannot read"),
        ("train --set realtime.provider=Fast", "Valid choices: CPUExecutionProvider"),
        ("train --set task=mistyped.py:Reach", "unknown sensor field 'joint.position'"),
        ("eval pendulum --set task=mistyped.py:Reach", "mistyped.py, line 3"),
        (f"train --out {'x' * 300}", "cannot write the run folder"),
        ("train go1", "--set sim.scene=PATH"),
        ("train --steps 0", "whole number from 1"),
        ("train --device tpu", "tpu"),
        ("train --out taken", "never overwritten"),
        ("train --out cut.pt/run", "cannot write the run folder"),
        ("train --resume --out taken", "taken is not a run"),
        ("train --init-from taken", "taken is not a run"),
        ("train --lockstep --no-sim", "--no-sim has no meaning with --lockstep"),
        ("train --no-sim --robots 2", "its own `train --learner`"),
        ("train --no-sim --namespace 'a b'", "not a ROS name"),
        ("train --learner 127.0.0.1:1 --algo td3", "--algo has no meaning with --learner"),
        ("train --learner 127.0.0.1:1 --keys taken", "has no robot.key_secret"),
        ("learn pendulum --bind 0.0.0.0:5755", "--insecure"),
        ("learn pendulum --bind 127.0.0.1:99999", "write HOST:PORT"),
        ("eval nothing", "Valid choices: arm-lift"),
        ("eval cut.onnx", "not a whole ONNX policy"),
        ("eval empty.onnx", "not a whole ONNX policy"),
        ("eval cut.pt", "cut or damaged"),
        ("eval policy.onnx", "name its robot with --robot"),
        ("eval policy.onnx --robot pendulum", "the robot's observation has 3 values"),
        ("eval pendulum --delay 2", "does not fit the robot"),
        ("deploy pendulum --robot go1", "does not fit the robot 'go1'"),
        ("deploy pendulum --sim --record taken", "never overwritten"),
        ("deploy pendulum --sim --set realtime.cores=[4000]", "realtime.cores"),
        ("export taken --out policy.bin", "Valid choices: .onnx, .pt"),
        ("sim go1", "--set sim.scene=PATH"),
    ],
)
def test_a_mistake_exits_with_2_names_its_cause_and_leaves_nothing(
    rtcontrol, folder, files, command, message
):
    result = rtcontrol(*shlex.split(command))
    assert (result.status, message in result.err) == (2, True), result.err
    assert (
        sorted(path for path in folder.rglob("*") if path.name != "runs" and "__pycache__" not in path.parts)
        == files
    )


def test_a_port_in_use(rtcontrol, folder):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = rtcontrol(
            "learn", "pendulum", "--bind", f"127.0.0.1:{other.getsockname()[1]}", "--out", "run"
        )
    assert (result.status, "already in use" in result.err, (folder / "run").exists()) == (2, True, False)


@pytest.mark.parametrize("robot", ["planted:Thing-v0", "planted.yaml"])
def test_a_policy_file_cannot_make_us_import_a_module_or_open_a_path(rtcontrol, folder, robot):
    (folder / "planted.py").write_text("open('imported', 'w').close()")
    (folder / "planted.yaml").write_text("extends: pendulum\ntask: planted.py:Task")
    policy = onnx.load(builtin_models()["pendulum"])
    del policy.metadata_props[-1]  # its checksum
    label = policy.metadata_props[-1]
    label.value = label.value.replace('"robot":"pendulum"', f'"robot":"{robot}"')
    (folder / "policy.onnx").write_bytes(with_checksum(policy.SerializeToString()))
    result = rtcontrol("eval", "policy.onnx")
    assert (result.status, "--robot" in result.err, (folder / "imported").exists()) == (2, True, False)


def test_names_cannot_steer_the_terminal(rtcontrol):
    assert "\\x1b[2J" in rtcontrol("train", "\x1b[2J").err


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("cli.main", "numpy pydantic"),
        ("cli.deploy ros.policy_node ros.watchdog launcher.logger cli.train", "torch mujoco gymnasium"),
        (
            "learn.service lockstep_training cli.evaluate cli.export cli.learn cli.train",
            "rclpy rtcontrol.ros.realtime",
        ),
    ],
)
def test_each_half_loads_only_what_it_needs(modules, unwanted):
    if "learn." in modules:
        pytest.importorskip("torch")
    code = (
        "".join(f"import rtcontrol.{module}; " for module in modules.split())
        + "import sys; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not set(unwanted.split()) & set(loaded)
