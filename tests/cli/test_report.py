"""`report`, on runs with planted troubles."""

import json
import os
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from support.robots import make_records, session_of, two_joints

from rtcontrol.catalog import robot_of_run
from rtcontrol.config.contract import contract_of
from rtcontrol.control.step import Step
from rtcontrol.report.concerns import concerns
from rtcontrol.report.digest import Digest
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.journal import Journal
from rtcontrol.runs.step_log import StepLog
from rtcontrol.runs.timeline import Timeline, read_timeline

NASTY = '<script>alert("$x^$")</script><img src=//example.invalid/a>'
ALGO = {"gamma": 0.9, "reward_scale": 1, "updates_per_step": 1, "warmup": 0}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links |= {
            value for name, value in attributes if name.endswith(("href", "src")) and value[0] != "#"
        }

    def handle_data(self, data):
        self.text += data


def write_run(path, troubled=False, changes=None, finished=True):
    description, run, random = two_joints(changes), RunFolder.fresh(path, ""), np.random.default_rng(0)
    run.save(description, RunSettings(algorithm="sac", algo=ALGO | {"lr": 1e-3 * (1 + troubled)}))
    session, log = session_of(description), StepLog(run.log_folder(), print)
    log.begin(session, contract_of(description))
    for number in range(1000):
        x, action = random.normal(size=4).astype(np.float32), random.uniform(-1, 1, 2).astype(np.float32)
        if troubled:
            action[0], x[1] = np.sign(action[0]), 0.5 if 300 <= number < 500 else x[1]
        step = Step(number / 50, 1, number // 100, x, action, 2.0 * action.astype(float), [0.0], True, x)
        step.reward, step.duration, step.truncated = 1.0, 0.02, number % 100 == 99
        log.append(session.pack(step, number, 1_700_000_000 * 10**9))
    log.flush()
    if finished:
        log.finish_file()
    summary = {
        "steps": 1000,
        "received": 1000,
        "updates": 200 if troubled else 1000,
        "missed_deadlines": 40 * troubled,
    }
    summary |= {
        "metrics": {"loss/critic": 0.1, "value/critic_mean": 900 if troubled else 9},
        "latency_counts": {"200": 990, "3000": 10},
    }
    run.write_summary(summary)
    Timeline(run.timeline_file).note(
        summary, [{"session": session.id, "step": 700, "reason": f"stopped: {NASTY}"}] * troubled
    )
    run.unlock()
    return run


def test_each_trouble_is_said_in_words_and_a_healthy_run_has_none(rtcontrol, folder):
    write_run(folder / "good"), write_run(folder / "bad", troubled=True)
    result = rtcontrol("report", "good", "bad", "--out=both.html")
    page = Page(folder / "both.html")
    assert result.status == 0 and "good:" not in result.out and "Nothing." in page.text
    for words in (
        "saturated, for most of the run's last fifth: left (100%).",
        "falling behind: it has made 20%",
        "critic is diverging: its mean value is 900, and the rewards allow about ±10",
        "joints.position[right] did not change for 4 s from minute 0.1",
        "40 deadlines were missed",
        "The robot was stopped once",
    ):
        assert words in page.text and words in result.out
    assert "robot minute 0.23" in page.text and "seconds before the stop" in page.text
    assert (
        page.tags.count("svg") == 6
        and '<tr class="differs"><td>algo.lr' in (folder / "both.html").read_text()
    )


@pytest.fixture
def nasty_report(rtcontrol, folder):
    write_run(folder / "<b>run", True, {"name": NASTY, "action.joints": [NASTY, "right"]})
    assert rtcontrol("report", "<b>run").status == 0
    return folder / "<b>run" / "report.html"


def test_names_stay_text_and_nothing_is_fetched(nasty_report):
    page = Page(nasty_report)
    assert not {"script", "img"} & set(page.tags) and page.links == {"data:,"}
    assert page.text.count(NASTY[:40]) >= 5 and "<b>run" in page.text


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_it_opens_in_a_browser_without_an_error_or_a_request(nasty_report, folder):
    flags = [
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
    ]
    flags += ["--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/profile"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [
        "--enable-logging=stderr",
        f"--log-net-log={folder}/net.json",
    ]
    opened = subprocess.run(
        ["chromium", *flags, "--dump-dom", nasty_report.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert opened.stdout.count("<svg") == 5 and ":CONSOLE" not in opened.stderr
    assert "example.invalid" not in (folder / "net.json").read_text()


def test_a_killed_run_is_reported_up_to_its_last_whole_step(rtcontrol, folder):
    run = write_run(folder / "run", finished=False)
    for path, cut in (next(run.log_folder().iterdir()), 30_000), (run.timeline_file, 20):
        path.write_bytes(path.read_bytes()[:-cut])
    run.summary_file.unlink()
    assert rtcontrol("report", "run").status == 0
    assert "Episodes9" in Page(folder / "run" / "report.html").text


@pytest.mark.slow
def test_a_real_runs_stops_losses_and_latency_reach_its_report(rtcontrol, folder):
    words = (
        "--lockstep",
        "--steps=400",
        "--out=run",
        "--set=safety.hard.speed=1.5",
        "--set=algo.updates_per_step=0.2",
    )
    stops = rtcontrol("train", "pendulum", *words).err
    assert "stopped: joints.velocity[hinge]" in stops and "stops" not in json.loads(
        (folder / "run" / "summary.json").read_text()
    )
    assert "The robot was stopped" in rtcontrol("report", "run").out
    text = Page(folder / "run" / "report.html").text
    assert all(
        words in text for words in ("PopArt σ", "Critic loss", "ms from waking", "seconds before the stop")
    )
    (folder / "run" / "log").rename(folder / "elsewhere")  # as where only the learner ran
    assert rtcontrol("report", "run").status == 0 and "400 steps" in Page(folder / "run" / "report.html").text


def digest_of(run):
    return Digest(run, robot_of_run(run, {}))


def test_a_cut_episode_is_no_return_and_a_failure_in_lockstep_follows_the_last_step(rtcontrol, folder):
    words = "--lockstep", "--out=run", "--set=episode_seconds=1", "--algo=td3"
    assert rtcontrol("train", "pendulum", *words, "--steps=120").status == 0
    run = RunFolder.existing(folder / "run")
    Timeline(run.timeline_file).note_failure("planted")
    assert rtcontrol("train", "--resume", "--out=run", "--steps=190").status == 0
    digest = digest_of(run)
    assert [round(minute * 3000) for minute, _ in digest.episodes] == [50, 100, 170]
    mean = np.mean([value for _, value in digest.episodes])
    assert run.summary()["recent_return"] == pytest.approx(mean, abs=1e-3)
    assert round(digest.stops[0].minute * 3000) == len(digest.stops[0].lead) == 120


def test_several_robots_steps_are_put_in_order_of_time(folder):
    run = write_run(folder / "run")
    shutil.copytree(write_run(folder / "other", troubled=True).log_folder(), run.log_folder(1))
    run.save(robot_of_run(run, {}), RunSettings(robots=2))
    digest = digest_of(run)
    assert [round(minute * 3000) for minute, _ in digest.episodes[:4]] == [199, 200, 399, 400]
    assert digest.saturated[1::2, 0].all() and not digest.saturated[::2, 0].all()


def test_stops_that_were_not_listed_are_counted(folder):
    run = write_run(folder / "run")
    stops = [{"session": 1, "number": number, "step": 0, "reason": "stopped: x"} for number in (1, 9, 10)]
    Timeline(run.timeline_file).note({}, stops)
    assert digest_of(run).notices == ["7 more stops came too quickly to be listed"]


def test_the_rewards_of_demonstrations_count_towards_what_a_critic_may_believe(folder):
    run = write_run(folder / "run", troubled=True)
    session = session_of(two_joints())
    for reward, is_diverging in (2, True), (100, False):
        run.data_file.unlink(missing_ok=True)
        data = Journal(run.data_file, pytest.fail)
        list(data.load())
        records = session.unpack(b"".join(make_records(session, 5)), 0).copy()
        records["reward"][-1] = reward
        data.copy_in(session, records)
        data.close()
        assert ("diverging" in str(concerns(digest_of(run)))) == is_diverging


def test_a_critic_from_another_run_is_judged_by_where_it_began(folder):
    run = write_run(folder / "run", troubled=True)
    run.save(two_joints(), RunSettings(algo=ALGO, init_from="elsewhere"))
    assert "diverging" not in str(concerns(digest_of(run)))
    run.write_summary({"metrics": {"value/critic_mean": 9000}})
    assert "diverging" in str(concerns(digest_of(run)))


def test_a_summary_of_a_later_format_is_refused_and_kept(rtcontrol, folder):
    run = write_run(folder / "run")
    later = json.dumps({"format": 2, "steps": {"robot": 1000}, "metrics": []})
    run.summary_file.write_text(later)
    for words in ("report", "run"), ("learn", "--resume", "--out=run"):
        result = rtcontrol(*words)
        assert result.status == 2 and "summary format 2, not 1: upgrade" in result.err
    assert run.summary_file.read_text() == later


def test_a_timelines_sessions_survive_readers_that_hold_numbers_as_doubles(folder):
    path = folder / "timeline.jsonl"
    stop = {"session": 2**60 + 1, "number": 1, "step": 3, "reason": "stopped: x"}
    path.write_text(json.dumps({"format": 1, "time": 0, "stop": stop}) + '\n{"formap": 1, "time": 1}')
    Timeline(path).note({}, [stop])
    assert (
        json.loads(path.read_text().splitlines()[2], parse_int=float)["stop"]["session"] == "1000000000000001"
    )
    notices = []
    assert [line["stop"] for line in read_timeline(path, notices.append)[:2]] == [stop, stop]
    assert notices == [f"line 2 of {path} is cut or damaged, and is left out"]


def test_mistakes_are_named(rtcontrol, folder):
    write_run(folder / "run")
    for words, cause in (
        (["nowhere"], "is not a run"),
        (["run", "--out=run/policy.onnx"], "should end in .html"),
    ):
        result = rtcontrol("report", *words)
        assert result.status == 2 and cause in result.err
