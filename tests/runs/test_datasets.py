"""Steps from files that others wrote, and from other runs."""

import json
import pickle

import gymnasium
import numpy as np
import pytest
from support.robots import ARM_AND_GRIPPER, make_records, session_of, two_joints

from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Outcome
from rtcontrol.errors import UserError
from rtcontrol.runs.datasets import array_files, gather, read_dataset
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog
from rtcontrol.simulation.gymnasium_actions import FlatActions

minari, h5py = pytest.importorskip("minari"), pytest.importorskip("h5py")

ROWS = np.arange(30)
X = np.outer(np.arange(31), [1, 2, 3, 4]).astype(np.float32)
CLEAN = {
    "observations": X[:-1],
    "actions": np.outer(ROWS / 16, [1, -1]).astype(np.float32),
    "rewards": ROWS.astype(np.float32),
    "terminals": ROWS % 10 == 9,
    "timeouts": ROWS < 0,
}
LEARNED = ["observation", "action", "reward", "terminated", "truncated", "learnable", "episode"]


@pytest.fixture(autouse=True)
def small_blocks(folder, monkeypatch):
    monkeypatch.setattr(array_files, "BLOCK_BYTES", 1000)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(folder / "minari"))


def write(name="data.npz", save=np.savez, **changes):
    arrays = {field: values for field, values in (CLEAN | changes).items() if values is not None}
    if name.endswith(".npz"):
        save(name, **arrays)
    else:
        with h5py.File(name, "w") as file:
            file.update(arrays | {"infos/qpos": X})
    return name


def read(name, description=None):
    return np.concatenate(
        [records for _, records, _ in read_dataset(str(name), description or two_joints(), print)]
    )


def test_actions_are_in_the_robots_units_and_the_next_row_is_the_next_observation():
    steps = read(write(timeouts=ROWS == 14))
    assert steps["action"].tolist() == (CLEAN["actions"] / 2).tolist()
    assert steps["episode"].tolist() == [0] * 10 + [1] * 5 + [2] * 5 + [3] * 10
    assert np.flatnonzero(~steps["learnable"]).tolist() == [14]  # what followed it is not in the file
    goes_on = ~(steps["terminated"] | steps["truncated"])
    assert steps["next_observation"][goes_on].tolist() == X[1:][goes_on].tolist()


def test_next_observations_keep_a_time_limits_step_and_show_where_episodes_part():
    following = X[1:] + 0.5 * (ROWS == 14)[:, None]
    steps = read(write(timeouts=None, next_observations=following))
    assert steps["learnable"].all() and np.flatnonzero(steps["truncated"]).tolist() == [14]
    assert steps["next_observation"].tolist() == following.tolist()


@pytest.mark.parametrize("name", ["data.npz", "data.hdf5"])
@pytest.mark.parametrize(
    "changes",
    [
        {field: values.astype(np.float64) for field, values in CLEAN.items()},
        {"rewards": CLEAN["rewards"][:, None], "terminals": CLEAN["terminals"][:, None].astype(np.uint8)},
        {"next_observations": X[1:]},
        {"timeouts": None},
        {"observations": np.asfortranarray(X[:-1]).astype(">f4"), "save": np.savez_compressed},
    ],
    ids=["float64", "columns", "next observations", "no timeouts", "by columns, big-endian and compressed"],
)
def test_ordinary_variants_read_as_the_clean_file(name, changes):
    found, clean = read(write(name, **changes)), read(write("clean.npz"))
    for field in LEARNED:
        assert found[field].tolist() == clean[field].tolist(), field
    assert found["next_observation"][~clean["terminated"]].tolist() == X[1:][~clean["terminated"]].tolist()


def spoiled(field, row, value):
    values = CLEAN[field].astype(np.float64)
    values[row] = value
    return {field: values}


@pytest.mark.parametrize("name", ["data.npz", "data.h5"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rewards": None}, " has no array 'rewards'"),
        ({"actions": CLEAN["actions"][:-1]}, r": 'actions' has shape \(29, 2\)"),
        ({"observations": X[:-1, :3]}, r": 'observations' has shape \(30, 3\), but the robot needs 4"),
        ({"rewards": np.float32(1)}, r": 'rewards' has shape \(\)"),
        ({"rewards": np.full(30, b"1")}, ": 'rewards' holds .S1"),
        (spoiled("observations", 23, np.nan), ": 'observations' is NaN, infinite or too large in row 23"),
        (spoiled("rewards", 7, 1e300), ": 'rewards' is NaN, infinite or too large in row 7"),
        (spoiled("actions", 28, 2.01), r": 'actions' is outside -2\.\.2 for 'left' in row 28"),
        (spoiled("terminals", 12, 0.5), ": 'terminals' is neither 0 nor 1 in row 12"),
        ({field: values[:0] for field, values in CLEAN.items()}, " is empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_with_its_file_field_and_row(name, changes, message):
    with pytest.raises(UserError, match=name + message):
        read(write(name, **changes))


@pytest.mark.parametrize("name", ["data.npz", "data.hdf5"])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 0.98])
def test_a_cut_file_is_refused_and_leaves_nothing(folder, name, share):
    path = folder / write(name)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=f"{name} is (cut|empty)"):
        gather([write("good.npz"), name], two_joints(), folder / "data.journal", print, lambda *_: None)
    assert sorted(one.name for one in folder.iterdir()) == sorted([name, "good.npz"])


class Planted:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_a_pickle_is_never_opened(folder):
    with pytest.raises(UserError, match="'rewards' is a pickled array"):
        read(write(rewards=np.array([Planted()] * 30)))
    (folder / "data.pkl").write_bytes(pickle.dumps(Planted()))
    with pytest.raises(UserError, match="Pickles are never opened"):
        read("data.pkl")
    assert not (folder / "unpickled").exists()


def test_a_file_counts_as_delay_0():
    with pytest.raises(UserError, match="counts as delay 0, but the robot has delay 1: add --delay 0"):
        read(write(), two_joints({"delay": 1}))


def test_a_choice_is_found_by_its_command():
    targets, description = np.array([[0.02, 1], [0, -2]] * 15), two_joints(ARM_AND_GRIPPER)
    assert read(write(actions=targets), description)["action"][:2].tolist() == [[0.5, 0, 1, 0], [-1, 0, 0, 1]]
    targets[5, 0] = 0.03
    with pytest.raises(UserError, match="none of the robot's choices in row 5"):
        read(write(actions=targets), description)


def write_run(folder, description, count=25, finished=True):
    run, session = RunFolder(folder / "run"), session_of(description)
    run.save(description, RunSettings())
    log = StepLog(run.log_folder(), print)
    log.begin(session, contract_of(description))
    for record in make_records(session, count, episode_steps=10, outcomes={1: Outcome.DISCARD}):
        log.append(record)
    log.finish_file() if finished else log.flush()
    return run


@pytest.mark.parametrize("finished", [True, False])
def test_a_run_gives_its_steps_without_discarded_episodes(folder, finished):
    steps = read(write_run(folder, two_joints(), finished=finished).path)
    assert steps["sequence"].tolist() == [*range(10), *range(20, 25)] and steps["truncated"][-1]


def test_another_robots_run_is_refused(folder):
    run = write_run(folder, two_joints({"delay": 2}))
    with pytest.raises(UserError, match="was taken at delay 2, but the robot has delay 0: add --delay 2"):
        read(run.path)
    with pytest.raises(UserError, match=r"action.high +2.0 +3.0"):
        read(run.path, two_joints({"delay": 2, "action.high": 3}))


def test_a_discarded_episode_stays_out_though_a_step_of_it_is_lost(folder):
    run = write_run(folder, two_joints())
    (log,) = run.log_folder().iterdir()
    log.write_bytes(log.read_bytes().replace(np.full(4, 17, "f").tobytes(), bytes(16), 1))
    assert read(run.path)["sequence"].tolist() == [*range(10), *range(20, 25)]


def test_a_mark_that_is_lost_with_its_step_is_told_of(folder, capsys):
    run = write_run(folder, two_joints(), count=30)
    (log,) = run.log_folder().iterdir()
    log.write_bytes(log.read_bytes().replace(np.full(4, 19, "f").tobytes(), bytes(16), 2))
    steps = read(run.path)
    assert steps[steps["episode"] == 1]["outcome"][-1] == Outcome.CUT
    (notice,) = (line for line in capsys.readouterr().out.splitlines() if "any mark" in line)
    assert "episode 2 of session" in notice


def write_minari(name, episodes=2):
    env, buffers, steps = gymnasium.make(name), [], []
    env.action_space.seed(0)
    for seed in range(episodes):
        seen, actions = [env.reset(seed=seed)[0]], [env.action_space.sample() for _ in range(5)]
        outcomes = [env.step(action) for action in actions]
        seen += [outcome[0] for outcome in outcomes]
        rewards, terminations, truncations = ([outcome[index] for outcome in outcomes] for index in (1, 2, 3))
        buffers.append(
            minari.data_collector.EpisodeBuffer(
                seed, None, None, stacked(seen), stacked(actions), rewards, terminations, truncations
            )
        )
        steps += zip(seen, actions, strict=False)
    minari.create_dataset_from_buffers(
        "mine/steps-v0", buffers, observation_space=env.observation_space, action_space=env.action_space
    )
    return env, steps


def stacked(values):
    if isinstance(values[0], dict):
        return {key: stacked([value[key] for value in values]) for key in values[0]}
    return (
        tuple(map(stacked, zip(*values, strict=True))) if isinstance(values[0], tuple) else np.array(values)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["Boxes", "Gears", "Panel"])
def test_minaris_spaces_read_as_the_robot_flattens_them(folder, name):
    name = f"support.environments:{name}-v0"
    (env, expected), description = write_minari(name), find_robot(name, {"delay": 0})
    steps = read("mine/steps-v0", description)
    assert steps.tobytes() == read(folder / "minari/mine/steps-v0", description).tobytes()
    assert steps["truncated"].tolist() == [False] * 4 + [True] + [False] * 4 + [True]
    for step, (seen, action) in zip(steps, expected, strict=True):
        np.testing.assert_allclose(step["observation"], gymnasium.spaces.flatten(env.observation_space, seen))
        again = FlatActions(env.action_space).action(
            description.actions.target(step["action"], step["command"])
        )
        np.testing.assert_allclose(
            *(gymnasium.spaces.flatten(env.action_space, one) for one in (again, action)), atol=1e-6
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_dataset_that_misfits_or_would_run_code_is_refused(folder):
    write_minari("Pendulum-v1")
    with pytest.raises(UserError, match=r"episode 0: 'observations' has rows of shape \(3,\)"):
        read("mine/steps-v0")
    with pytest.raises(UserError, match="`minari download ID`"):
        read("mine/other-v0")
    file = folder / "minari/mine/steps-v0/data/metadata.json"
    (file.parent / "main_data.hdf5").write_bytes(b"cut")
    with pytest.raises(UserError, match="Minari cannot read mine/steps-v0"):
        read("mine/steps-v0")
    file.write_text(
        json.dumps(
            {key: value for key, value in json.loads(file.read_text()).items() if key != "action_space"}
        )
    )
    with pytest.raises(UserError, match="does not state its observation and action spaces"):
        read("mine/steps-v0")
