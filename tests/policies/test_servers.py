"""The client of openpi's protocol, against a stand-in server on loopback."""

import contextlib
import json
import logging
import shutil
import socket
import ssl
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from cli.test_manual import examples
from support.commands import free_port, wait_until
from support.robots import two_joints

from rtcontrol import api
from rtcontrol.catalog import find_robot
from rtcontrol.config.contract import as_described
from rtcontrol.config.yaml_text import parse_yaml
from rtcontrol.doctor.policy import check_inference
from rtcontrol.errors import UserError
from rtcontrol.faults import CodeFault
from rtcontrol.policies.opening import open_policy
from rtcontrol.policies.server.address import server_address

pytest.importorskip("websockets")
from support.policy_server import StandInServer

EXAMPLES = Path(__file__).parents[2] / "examples"
KEY = "s3cret-key"
X = np.arange(4, dtype=np.float32)
CAMERA = {
    "sensors.eye": {"topic": "eye", "type": "Image"},
    "observation": [{"from": "joints.position"}, {"from": "eye.image", "resize": [8, 4], "frames": 2}],
}


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def serve(policy=lambda request: np.zeros((10, 2)), **options):
            return stack.enter_context(contextlib.closing(StandInServer(policy, **options)))

        yield serve


def opened(url, changes=None):
    return open_policy(server_address(url), two_joints(changes))


def refusal(url, changes=None):
    with pytest.raises(UserError) as refused, opened(url, changes):
        pass
    return str(refused.value)


def test_x_goes_as_state_and_the_actions_come_as_they_are(serve):
    server = serve(lambda request: np.tile(request["state"][2:], (3, 1)).astype(">f8"))
    with opened(server.url) as policy:
        assert policy.predict(X).tolist() == [[2, 3]] * 3
    assert list(server.requests[-1]) == ["state"]
    assert (server.requests[-1]["state"].shape, server.requests[-1]["state"].dtype) == ((4,), np.float32)
    assert "Authorization" not in server.headers[0]


def test_a_served_policy_scores_as_its_file_does(serve, rtcontrol):
    shipped = api.load_policy("pendulum")
    server = serve(lambda request: shipped(request["state"])[None])
    words = "--episodes=1", "--set=episode_seconds=1", "--json"
    served = rtcontrol("eval", server.url, "--robot=pendulum", "--set=action_history=1", *words)
    assert (
        json.loads(served.out)["returns"] == json.loads(rtcontrol("eval", "pendulum", *words).out)["returns"]
    )


def test_eval_ends_with_the_cause_when_the_server_goes_wrong(serve, rtcontrol):
    server = serve(lambda request: np.full((4, 1), np.nan if len(server.requests) > 3 else 0))
    result = rtcontrol("eval", server.url, "--robot=pendulum")
    assert (result.status, "NaN or infinite" in result.err) == (1, True)


def example_request(serve, name, width):
    """What the example sends, where x counts up and each channel's pixels are its number."""
    description = as_described(find_robot(str(EXAMPLES / name), {}))
    server = serve(lambda request: np.ones((10, width)))
    frame = np.zeros(description.images.shape, np.uint8)
    frame += np.arange(1, len(frame) + 1, dtype=np.uint8)[:, None, None]
    with open_policy(server_address(server.url), description) as policy:
        policy.predict(np.arange(description.observation.size, dtype=np.float32), frame)
    return server.requests[-1]


def test_the_droid_example_sends_what_that_policy_takes(serve):
    request = example_request(serve, "openpi_droid.yaml", 8)
    assert isinstance(request.pop("prompt"), str)
    assert {name: (value.shape, value.dtype) for name, value in request.items()} == {
        "observation/exterior_image_1_left": ((224, 224, 3), np.uint8),
        "observation/wrist_image_left": ((224, 224, 3), np.uint8),
        "observation/joint_position": ((7,), np.float32),
        "observation/gripper_position": ((1,), np.float32),
    }
    assert request["observation/gripper_position"] == 7
    assert request["observation/wrist_image_left"][[48, 49, 174, 175], 0].tolist() == [
        [0, 0, 0],
        [4, 5, 6],
        [4, 5, 6],
        [0, 0, 0],
    ]


def test_the_aloha_example_sends_what_that_policy_takes(serve):
    request = example_request(serve, "openpi_aloha.yaml", 14)
    assert (set(request), request["state"].tolist()) == ({"state", "images", "prompt"}, list(range(14)))
    images = request["images"]
    assert {name: image.shape for name, image in images.items()} == dict.fromkeys(
        ["cam_high", "cam_left_wrist", "cam_right_wrist"], (3, 224, 224)
    )
    assert images["cam_right_wrist"][:, 112, 112].tolist() == [7, 8, 9]


def test_the_manuals_inputs_are_sent_as_it_says(serve):
    server = serve()
    for block in examples("large-policies.md", "yaml"):
        changes = {"sensors.wrist": {"topic": "wrist", "type": "Image"}} | parse_yaml(block, "the manual")
        with opened(server.url, changes):
            pass
    openpi, lerobot = server.requests
    assert (set(openpi), openpi["images"]["cam_wrist"].shape) == (
        {"observation/state", "images", "prompt"},
        (3, 224, 224),
    )
    assert [value.shape for value in lerobot.values()] == [(2,), (32, 48, 3)]


def test_of_stacked_frames_a_mapped_image_is_the_newest_and_an_unmapped_one_is_all(serve):
    server = serve()
    frames = np.repeat(np.arange(6, dtype=np.uint8), 32).reshape(6, 4, 8)
    for inputs in {"eye": {"image": "eye.image"}}, {}:
        with opened(server.url, CAMERA | {"policy.inputs": inputs}) as policy:
            policy.predict(X[:2], frames)
    assert server.requests[1]["eye"][0, 0].tolist() == [3, 4, 5]
    assert server.requests[3]["image"].tolist() == frames.tolist()


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ({"a": "tick"}, "cannot count them"),
        ({"a": {"image": "ear.image"}}, "Did you mean 'eye.image'"),
        ({"a": {"image": "eye.image", "pad_to": [4, 4]}}, "pad_to is smaller"),
        ({"a": {"channels": "first"}}, "need an `image`"),
        ({"a": {"terms": ["joints.effort"]}}, "unknown term"),
        ({"a": {}, "b": {"path": ["a", "b"]}}, "two things would be sent as ['a']"),
    ],
)
def test_a_mistake_in_the_inputs_is_named_before_anything_is_sent(serve, inputs, said):
    server = serve()
    assert said in refusal(server.url, CAMERA | {"policy.inputs": inputs})
    assert not server.headers


def array(**changes):
    values = {"__ndarray__": True, "data": bytes(16), "dtype": "<f8", "shape": [1, 2]} | changes
    return {name.encode(): value for name, value in values.items()}


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (b"\xc1rubbish", "malformed"),
        (b"\x93\x01\x02\x03", "not a map"),
        (b"\x91" * 5000, "malformed"),
        (bytes(5 * 2**20), "too large"),
        ({"action": np.zeros((4, 2))}, "no array of numbers as 'actions'. Its reply's keys: action"),
        ({"actions": "left"}, "no array of numbers"),
        ({"actions": np.array([["a", "b"]])}, "no array of numbers"),
        ({"actions": array(dtype="|O")}, "arrays of objects are refused"),
        ({"actions": array(), "other": array(dtype=[["a", "|O"]])}, "arrays of objects are refused"),
        ({"actions": array(shape=[2**40, 2])}, "malformed"),
        ({"actions": array(shape=[-1, 2])}, "malformed"),
        ({"actions": array(dtype="<f3")}, "malformed"),
        (np.zeros((4, 3)), r"shape \[4, 3\], and the robot needs \[ticks, 2\]"),
        (np.zeros((0, 2)), "shape"),
        (np.zeros((1, 4, 2)), "shape"),
        (np.zeros((5000, 2)), "shape"),
        (np.array([[0, 0], [0, np.nan]]), "NaN or infinite"),
        (np.full((2, 2), 1e300), "NaN or infinite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_a_fault_with_its_cause_and_the_next_good_one_is_taken(serve, reply, said):
    server = serve(lambda request: reply if len(server.requests) == 2 else np.ones((3, 2)))
    with opened(server.url) as policy:
        with pytest.raises(CodeFault, match=said):
            policy.predict(X)
        assert policy.predict(X).tolist() == [[1, 1]] * 3


def test_a_late_reply_is_given_up_and_never_taken_for_the_next(serve):
    thaw = threading.Event()

    def policy(request):
        if request["state"][0] == 1:
            thaw.wait(30)
        return request["state"][None, :2]

    with opened(serve(policy).url, {"policy.timeout_seconds": 1}) as served:
        with pytest.raises(CodeFault, match="has not answered within 1 s"):
            served.predict(X + 1)
        thaw.set()
        assert served.predict(X + 2).tolist() == [[2, 3]]


def test_a_server_that_is_absent_or_never_greets_is_named():
    assert "cannot be reached" in refusal(f"ws://127.0.0.1:{free_port()}")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        url = f"ws://127.0.0.1:{mute.getsockname()[1]}"
        assert "has not answered within" in refusal(url, {"policy.timeout_seconds": 0.2})


def test_a_server_that_was_started_anew_between_episodes_is_met_again(serve):
    first = serve()
    with opened(first.url) as policy:
        first.close()
        second = serve(port=first.port)
        wait_until(lambda: not policy._connection.is_open, "the close")
        policy.reset()
        policy.predict(X)
    assert len(second.requests) == 1


def test_the_key_goes_to_the_server_and_into_no_message_or_log(serve, monkeypatch, caplog):
    def tell(request):
        raise PermissionError(f"\x1b[2J{server.headers[0]['Authorization']} has expired")

    server = serve(tell, logger=logging.Logger("server"))
    monkeypatch.setenv("RTCONTROL_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    said = refusal(server.url)
    assert server.headers[0]["Authorization"] == f"Api-Key {KEY}"
    assert said.endswith(r"reported an error: PermissionError: \x1b[2JApi-Key [the key] has expired")
    assert KEY not in caplog.text

    monkeypatch.setenv("RTCONTROL_API_KEY", f"{KEY}\nmore")
    said = refusal(server.url)
    assert ("RTCONTROL_API_KEY" in said, KEY in said) == (True, False)

    monkeypatch.delenv("RTCONTROL_API_KEY")
    locked = serve(process_request=lambda connection, request: connection.respond(401, ""))
    assert "put its key into RTCONTROL_API_KEY" in refusal(locked.url)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        (f"ws://me:{KEY}@127.0.0.1:{{}}", "RTCONTROL_API_KEY"),
        (f"ws://127.0.0.1:{{}}/?key={KEY}", "RTCONTROL_API_KEY"),
        ("ws://127.0.0.1:{}x", "ws://HOST:PORT"),
        ("ws://:{}", "ws://HOST:PORT"),
        ("ws://127.0.0.1:{}", "--robot"),
    ],
)
def test_a_bad_address_is_refused_without_repeating_a_secret(rtcontrol, url, said):
    result = rtcontrol("eval", url.format(free_port()))
    assert (result.status, said in result.err, KEY in result.err) == (2, True, False)


def test_neither_a_proxy_nor_a_redirect_takes_the_connection_elsewhere(serve, monkeypatch):
    visits = []
    elsewhere = serve(process_request=lambda connection, request: visits.append(request))

    def redirect(connection, request):
        response = connection.respond(307, "")
        response.headers["Location"] = elsewhere.url
        return response

    assert "redirect" in refusal(serve(process_request=redirect).url)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in "ws_proxy", "http_proxy", "https_proxy", "all_proxy":
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        with opened(serve().url) as policy:
            assert policy.length == 10
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert not visits


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_wss_needs_a_certificate_that_is_trusted(serve, folder, monkeypatch):
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert"
    naming = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{making} {naming}".split(), check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert", "key")
    server = serve(ssl=context)
    assert "certificate verify failed" in refusal(server.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "cert"))
    with opened(server.url) as policy:
        assert policy.length == 10


@pytest.mark.parametrize(
    ("seconds", "level"), [([0.09] * 20, "ok"), ([0.09] * 19 + [0.11], "warning"), ([0.11] * 20, "error")]
)
def test_the_doctor_sets_the_latency_beside_the_chunks_length(serve, monkeypatch, seconds, level):
    with opened(serve().url) as policy:
        clock = iter(moment for took in seconds for moment in (0, took))
        monkeypatch.setattr(time, "perf_counter", clock.__next__)
        (finding,) = check_inference(policy, two_joints())
        monkeypatch.undo()
    assert finding.level == level
    assert f"a chunk takes {seconds[0] * 1000:.0f} ms" in finding.message
    assert "10 actions, which last 200 ms" in finding.message
