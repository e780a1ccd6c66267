import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.robots import model, two_joints
from support.terms import IMU, matrix, states, xyzw

from rtcontrol.catalog import robot_of_run
from rtcontrol.errors import UserError
from rtcontrol.policies.policy_file import load_policy
from rtcontrol.runs.folder import RunFolder, RunSettings

POSITIONS = np.array([[0.0, 1], [0.1, 0.8], [0.3, 0.5], [0.6, 0.1]])
VELOCITIES = np.array([[5, -10], [10, -15], [15, -20], [15, -20]])
"""At 50 frames a second, these are also the differences."""
AXIS = [0.2, 0.3, 1]
ANGLES = [0.5, 1.5, 2.5, 3.5]
ANCHOR = np.array([xyzw(AXIS, angle) for angle in ANGLES])
BODIES = np.stack((np.tile([1.0, 0, 0, 0], (4, 1)), ANCHOR[:, [3, 0, 1, 2]]), axis=1)
ROWS = [",".join(map(str, [0, 0, 1, *turn, *pose])) for turn, pose in zip(ANCHOR, POSITIONS, strict=True)]
TERMS = [
    {"from": "motion.position"},
    {"from": "motion.velocity"},
    {"from": "motion.phase"},
    {"from": "motion.orientation", "seen_from": "imu"},
]
LEVEL = {"imu.orientation": [0, 0, 0, 1]}


def write_motion(folder, suffix):
    """Returns the robot file's `motion`."""
    path = folder / f"dance{suffix}"
    tables = {"joint_pos": POSITIONS, "joint_vel": VELOCITIES, "body_quat_w": BODIES}
    if suffix == ".csv":
        path.write_text("\n".join(ROWS))
        return {"file": str(path)}
    if suffix == ".npz":
        np.savez(path, fps=[50], **tables)
    else:
        nodes = [helper.make_node("Cast", ["time_step"], ["row"], to=TensorProto.INT64)]
        nodes += [helper.make_node("Gather", [f"all_{name}", "row"], [name]) for name in tables]
        nodes.append(helper.make_node("Identity", ["joint_pos"], ["actions"]))
        outputs = {name: [1, *table.shape[1:]] for name, table in tables.items()} | {"actions": [1, 2]}
        constants = {f"all_{name}": table for name, table in tables.items()}
        onnx.save(model(nodes, {"obs": [1, 11], "time_step": [1]}, outputs, constants), path)
    return {"file": str(path), "body": 1}


def following(motion, terms=TERMS):
    return two_joints(IMU | {"observation": terms, "motion": motion})


def yaw_of(rotation):
    return np.arctan2(rotation[1, 0], rotation[0, 0])


@pytest.mark.parametrize("has_root", [False, True])
def test_an_npz_that_names_its_joints_is_read_by_name(folder, has_root):
    first, second = following({"file": "a.npz"}, TERMS[:2]).motion.joints

    def read(names):
        positions = np.hstack((np.full((4, 7 * has_root + 1), 9), POSITIONS[:, ::-1]))
        velocities = np.hstack((np.full((4, 6 * has_root + 1), 9), VELOCITIES[:, ::-1]))
        np.savez("a.npz", joint_pos=positions, joint_vel=velocities, joint_names=names)
        return following({"file": "a.npz"}, TERMS[:2]).motion.load()

    reference = read(["other", second, first])
    np.testing.assert_allclose(reference.positions, POSITIONS)
    np.testing.assert_allclose(reference.velocities, VELOCITIES)
    with pytest.raises(UserError, match=f"joint_names lack {first}"):
        read(["other", second, "third"])
    with pytest.raises(UserError, match="each of its 3 joints once"):
        read([first, second, first])
    with pytest.raises(UserError, match="save them as an array of text"):
        read(np.array(["other", second, first], object))


@pytest.mark.parametrize("suffix", [".csv", ".npz", ".onnx"])
def test_each_kind_of_file_gives_the_same_terms_and_stays_at_its_end(folder, suffix):
    description = following(write_motion(folder, suffix))
    assert description.motion.ticks == 4
    for facing in (2.0, -1.0):  # each episode is aligned anew
        robot = [([0.1, -0.2, 1], facing + 0.3 * tick) for tick in range(6)]
        seen = states(description, [{"imu.orientation": xyzw(*pose)} for pose in robot])
        aligned = matrix([0, 0, 1], yaw_of(matrix(*robot[0])) - yaw_of(matrix(AXIS, ANGLES[0])))
        for tick, pose in enumerate(robot):
            row = min(tick, 3)
            relative = matrix(*pose).T @ aligned @ matrix(AXIS, ANGLES[row])
            expected = [*POSITIONS[row], *VELOCITIES[row], row / 3, *relative[:, :2].ravel()]
            np.testing.assert_allclose(seen[tick], expected, atol=1e-5)


def test_the_anchor_is_reached_through_the_waist_in_the_file_and_on_the_robot(folder):
    waist = [{"joint": "left", "axis": "z"}, {"joint": "right", "axis": "y"}]
    motion = write_motion(folder, ".csv") | {"through": waist}
    description = following(motion, [TERMS[3] | {"through": waist}])
    seen = states(description, [LEVEL | {"joints.position": [0.4, -0.3]}] * 2)
    torso = matrix([0, 0, 1], 0.4) @ matrix([0, 1, 0], -0.3)
    wanted = [
        matrix(AXIS, angle) @ matrix([0, 0, 1], left) @ matrix([0, 1, 0], right)
        for angle, (left, right) in zip(ANGLES, POSITIONS, strict=True)
    ]
    aligned = matrix([0, 0, 1], 0.4 - yaw_of(wanted[0]))
    np.testing.assert_allclose(seen[1], (torso.T @ aligned @ wanted[1])[:, :2].ravel(), atol=1e-6)


def test_a_file_of_another_rate_and_order_is_interpolated_between_its_start_and_end(folder):
    keys = {"rate_hz": 25, "joints": ["right", "left"], "start_seconds": 0.04, "end_seconds": 0.1}
    description = following(write_motion(folder, ".csv") | keys, TERMS[:1])
    expected = [[0.8, 0.1], [0.65, 0.2], [0.5, 0.3], [0.3, 0.45], [0.3, 0.45]]
    np.testing.assert_allclose(states(description, [{}] * 5), expected, atol=1e-6)


def test_between_frames_the_anchor_turns_the_short_way(folder):
    rows = [[0, 0, 1, 0, 0, 0, 1, 0, 0], [0, 0, 1, *-xyzw([0, 1, 0], 0.6), 0, 0]]
    np.savetxt("flip.csv", rows, delimiter=",")
    seen = states(following({"file": "flip.csv", "rate_hz": 25}, TERMS[3:]), [LEVEL] * 2)
    np.testing.assert_allclose(seen[1], matrix([0, 1, 0], 0.3)[:, :2].ravel(), atol=1e-6)


def test_a_model_is_told_the_tick_of_the_row_that_the_terms_show(folder):
    description = following(write_motion(folder, ".onnx") | {"start_seconds": 0.02})
    policy = load_policy(folder / "dance.onnx", description.changed({"policy.inputs.time_step": "tick"}))
    for _ in range(2):
        for x in states(description, [LEVEL] * 5):
            assert policy.act(x).tolist() == x[:2].tolist()
        policy.reset()


def test_a_csv_file_from_a_spreadsheet_reads_like_a_clean_one(folder):
    clean = states(following(write_motion(folder, ".csv")), [LEVEL] * 4)
    lines = ["x,y,z,qx,qy,qz,qw,left,right", *(row.replace(",", ", ") for row in ROWS), "", ",,,"]
    (folder / "saved.CSV").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    assert states(following({"file": "saved.CSV"}), [LEVEL] * 4).tolist() == clean.tolist()
    (folder / "wide.csv").write_text(ROWS[0], encoding="utf-16")
    with pytest.raises(UserError, match="not UTF-8"):
        following({"file": "wide.csv"}).motion.load()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", None, "cannot read .*a.csv"),
        ("a.csv", "", "it needs rows of the root's position"),
        ("a.csv", ROWS[0] + ",0", "it has 3 joints, not 2: list them in motion.joints"),
        ("a.csv", ROWS[0] + "\n1,2", "line 2 has 2 numbers, and the first has 9"),
        ("a.csv", ROWS[0].replace(",", ";"), "line 1 should be numbers with commas"),
        ("a.csv", ROWS[0] + "\n0,0,1,0,0,0,1,nan,0", "frame 2 holds NaN"),
        ("a.csv", "0,0,1,0,0,0,0,0,0", "frame 1 is not a unit quaternion"),
        ("a.csv", ROWS[0] + "\n#N/A,0,1,0,0,0,1,0,0", "line 2 should be numbers"),
        ("a.csv", "x,y,z,qx,qy,qz,qw,right,left\n" + ROWS[0], "'right' is column 8, not 9"),
        ("a.csv", "x,y,z,qw,qx,qy,qz,left,right\n" + ROWS[0], "must be x, y, z, w"),
        ("a.npz", "text", "not a whole .npz"),
        ("a.onnx", "text", "not a whole ONNX model"),
        ("a.pkl", "text", "ends in one of .csv, .npz, .onnx"),
    ],
)
def test_a_bad_file_is_refused(folder, name, content, message):
    if content is not None:
        (folder / name).write_text(content)
    with pytest.raises(UserError, match=message):
        following({"file": name}).motion.load()


def test_the_anchor_is_never_guessed_and_objects_are_never_unpickled(folder):
    with pytest.raises(
        UserError, match=r"say in motion\.body which of its bodies is the anchor, from 0 to 1"
    ):
        following({"file": write_motion(folder, ".npz")["file"]}).motion.load()
    np.savez("objects.npz", joint_pos=np.array([{}]))
    with pytest.raises(UserError, match=r"not a whole \.npz file of numbers"):
        following({"file": "objects.npz"}).motion.load()


def test_a_run_keeps_its_motion(folder):
    description = following(write_motion(folder, ".npz"))
    run = RunFolder.fresh(folder / "run", "")
    run.save(description, RunSettings())
    run.unlock()
    (folder / "dance.npz").unlink()
    shutil.move(folder / "run", folder / "moved")
    assert (
        robot_of_run(RunFolder(folder / "moved"), {}).motion.load().positions.tolist() == POSITIONS.tolist()
    )
