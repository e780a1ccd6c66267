"""From image messages to frames."""

import io
import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of, fit
from rtcontrol.control.episode import Episode
from rtcontrol.errors import UserError
from rtcontrol.sensing.image_messages import read_compressed, read_image
from rtcontrol.sensing.images import pack_frame
from rtcontrol.sensing.readings import Readings

PICTURE = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def with_camera(*terms, **changes):
    observation = [{"from": "joints.position"}, *({"from": "eye.image"} | term for term in terms)]
    return two_joints(
        {"sensors.eye": {"topic": "image", "type": "Image"}, "observation": observation} | changes
    )


def raw(picture, encoding, padding=0):
    rows = np.pad(picture.reshape(len(picture), -1), ((0, 0), (0, padding)), constant_values=77)
    return SimpleNamespace(encoding=encoding, height=6, width=8, step=rows.shape[1], data=rows.tobytes())


def compressed(picture, kind, **options):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, kind, **options)
    return SimpleNamespace(format=kind.lower(), data=file.getvalue())


@pytest.mark.parametrize("padding", [0, 5])
def test_every_encoding_reads_as_the_same_picture(padding):
    alpha = np.full((6, 8, 1), 9, np.uint8)
    for encoding, stored in {
        "rgb8": PICTURE,
        "bgr8": PICTURE[:, :, ::-1],
        "rgba8": np.dstack([PICTURE, alpha]),
        "bgra8": np.dstack([PICTURE[:, :, ::-1], alpha]),
    }.items():
        assert read_image(raw(stored, encoding, padding)).tolist() == PICTURE.tolist()
    assert read_image(raw(PICTURE[:, :, 0], "mono8", padding)).tolist() == PICTURE[:, :, 0].tolist()


def test_png_and_jpeg_keep_their_colours():
    assert read_compressed(compressed(PICTURE, "PNG")).tolist() == PICTURE.tolist()
    orange = np.full((16, 16, 3), (250, 120, 10), np.uint8)
    np.testing.assert_allclose(read_compressed(compressed(orange, "JPEG")), orange, atol=4)


def test_a_bad_image_is_refused_with_its_cause():
    whole = compressed(PICTURE, "PNG")
    for read, message, words in [
        (read_image, raw(PICTURE, "yuv422"), "unknown encoding 'yuv422'"),
        (read_image, raw(PICTURE[:5], "rgb8"), "too few for 8×6"),
        (read_image, raw(PICTURE[:, :, 0], "rgb8"), "too few for 8×6"),
        (read_compressed, SimpleNamespace(format="png", data=whole.data[:100]), "not a whole JPEG or PNG"),
        (read_compressed, compressed(PICTURE, "TIFF"), "its format is 'tiff'"),
        (read_compressed, compressed(np.zeros((4, 4), np.uint16), "PNG"), "over 8 bits"),
        (
            read_compressed,
            compressed(np.zeros((4097, 4096), np.uint8), "PNG", compress_level=1),
            "4096×4097 pixels",
        ),
    ]:
        with pytest.raises(ValueError, match=words):
            read(message)


def test_terms_crop_and_then_resize_into_channels():
    images = with_camera({"crop": [2, 0, 4, 6], "resize": [2, 3]}, {"resize": [2, 3], "as": "gray"}).images
    frame = images.process("eye", PICTURE)
    assert frame.shape == images.shape == (4, 3, 2) and frame.dtype == np.uint8
    np.testing.assert_allclose(
        frame[:3], PICTURE[:, 2:6].reshape(3, 2, 2, 2, 3).mean((1, 3)).transpose(2, 0, 1), atol=1
    )
    np.testing.assert_allclose(
        frame[3], PICTURE.reshape(3, 2, 2, 4, 3).mean((1, 3)) @ [0.299, 0.587, 0.114], atol=1.5
    )
    assert (images.process("eye", PICTURE[:, :, 0])[:3] == frame[0]).all()
    with pytest.raises(ValueError, match="reaches outside its 5×6 pixels"):
        images.process("eye", PICTURE[:, :5])


def test_a_crop_is_refused_on_another_resolution_than_it_was_meant_for():
    images = with_camera({"crop": [0, 0, 4, 4]}, **{"sensors.eye.resolution": [4, 4]}).images
    with pytest.raises(ValueError, match=r"it has \[8, 6\] pixels"):
        images.process("eye", PICTURE)


def test_a_frame_from_before_a_reset_is_dropped_and_its_age_includes_decoding():
    description = with_camera({"resize": [1, 1]})
    readings = Readings(description.robot, description.layout, description.images)
    readings.forget(10)
    for value, taken_at in ((1, 9.9), (2, 10.5)):
        message = SimpleNamespace(data=pack_frame(np.full(3, value, np.uint8), taken_at))
        assert readings.receive("eye", message, 11) == (value == 2)
    assert (readings.frame.ravel().tolist(), readings.ages(11)[1]) == ([2, 2, 2], 0.5)


def test_a_stack_begins_by_repeating_its_first_frame():
    episode = Episode(with_camera({"resize": [1, 1], "as": "gray", "frames": 3}), np.zeros(2))
    stacks = [
        episode.frames.push(np.full((1, 1, 1), number, np.uint8)).ravel().tolist() for number in (1, 2, 3, 4)
    ]
    assert stacks == [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4]]


@pytest.mark.parametrize("size", [[3, 1], [2, 2]])
def test_ros_tools_decode_the_frames_of_a_step(size):
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    session = session_of(with_camera({"resize": size}))
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(session.message_definition(), "rtcontrol_msgs/msg/Step"))
    step = store.deserialize_cdr(
        b"\0\1\0\0" + make_records(session, 1, first=5)[0], "rtcontrol_msgs/msg/Step"
    )
    assert (step.frame.tolist(), step.next_frame.tolist(), step.robot) == (
        [5] * session.frame_size,
        [6] * session.frame_size,
        "test",
    )


def test_the_contract_holds_the_preprocessing():
    trained = contract_of(with_camera({"resize": [4, 4]}))
    fit(with_camera({"resize": [4, 4]}, **{"sensors.eye.type": "CompressedImage"}), trained, "policy")
    for change in ({"resize": [4, 5]}, {"crop": [0, 0, 4, 4]}, {"frames": 2}, {"as": "gray"}):
        with pytest.raises(UserError, match="does not fit"):
            fit(with_camera({"resize": [4, 4]} | change), trained, "policy")


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([], "no term reads this camera"),
        ([{}], "observation.1: eye.image needs `resize"),
        ([{"resize": [4, 4], "scale": 2}], "`scale` does not apply"),
        ([{"resize": [4, 4], "from": "eye.depth"}], "only field is eye.image"),
        ([{"resize": [4, 4]}, {"resize": [4, 4], "frames": 2}], "the same `resize` and `frames`"),
        ([{"resize": [640, 480]}], "the limit is 262,144"),
        ([{"crop": [0, 0, 0, 4]}], "a width and a height above 0"),
        (
            [{"resize": [4, 4]}, {"from": "joints.velocity", "frames": 2}],
            "`frames` does not apply to joints.velocity",
        ),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_image_term_is_refused(terms, message):
    with pytest.raises(UserError, match=re.escape(message)):
        with_camera(*terms)
