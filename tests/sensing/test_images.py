"""From image messages to frames."""

import io
import re
import struct
from types import SimpleNamespace

import numpy as np
import pytest
import zstandard
from PIL import Image
from support.robots import make_records, session_of, two_joints

from rtcontrol.config.contract import contract_of, fit
from rtcontrol.errors import UserError
from rtcontrol.runs.compression import compress
from rtcontrol.sensing.image_messages import read_compressed, read_image
from rtcontrol.sensing.images import FrameStack, pack_frame
from rtcontrol.sensing.readings import Readings

PICTURE = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)


def with_camera(*terms, **changes):
    observation = [{"from": "joints.position"}, *({"from": "eye.image"} | term for term in terms)]
    return two_joints(
        {"sensors.eye": {"topic": "image", "type": "Image"}, "observation": observation} | changes
    )


def raw(values, encoding, padding=0, **changes):
    rows = np.ascontiguousarray(values).reshape(len(values), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    fields = {"encoding": encoding, "height": 6, "width": 8, "step": rows.shape[1], "data": rows.tobytes()}
    return SimpleNamespace(**fields | changes, is_bigendian=values.dtype.byteorder == ">")


def compressed_depth(values, stated_format, scale=0, offset=0):
    data = struct.pack("<iff", 0, scale, offset) + compressed(np.array(values, np.uint16), "PNG").data
    return SimpleNamespace(format=stated_format, data=data)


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
        "8UC3": PICTURE[:, :, ::-1],
        "8UC4": np.dstack([PICTURE[:, :, ::-1], alpha]),
        "rgba8": np.dstack([PICTURE, alpha]),
        "bgra8": np.dstack([PICTURE[:, :, ::-1], alpha]),
    }.items():
        assert read_image(raw(stored, encoding, padding)).tolist() == PICTURE.tolist()
    for encoding in ("mono8", "8UC1"):
        assert read_image(raw(PICTURE[:, :, 0], encoding, padding)).tolist() == PICTURE[:, :, 0].tolist()


@pytest.mark.parametrize("padding", [0, 5])
def test_yuv_keeps_the_colour_bars(padding):
    # BT.601's red, green, blue and white, in cells of 2×2 pixels.
    bars = np.array([[81, 90, 240], [145, 54, 34], [41, 240, 110], [235, 128, 128]], np.uint8)
    places = (np.arange(3)[:, None] + np.arange(4)) % 4
    colours = np.array([[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]])
    expected = colours[places].repeat(2, 0).repeat(2, 1)
    cells = bars[places]
    luma = cells[:, :, 0].repeat(2, 0).repeat(2, 1)
    uyvy = cells[:, :, [1, 0, 2, 0]].repeat(2, 0)
    yuyv = cells[:, :, [0, 1, 0, 2]].repeat(2, 0)
    for encoding, stored in {
        "yuv422": uyvy,
        "uyvy": uyvy,
        "yuv422_yuy2": yuyv,
        "yuyv": yuyv,
        "nv12": np.vstack([luma, cells[:, :, [1, 2]].reshape(3, 8)]),
        "nv21": np.vstack([luma, cells[:, :, [2, 1]].reshape(3, 8)]),
    }.items():
        np.testing.assert_allclose(read_image(raw(stored, encoding, padding)), expected, atol=2)


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
def test_a_bayer_pattern_names_its_top_left_cell(pattern):
    picture = PICTURE[:3, :4].repeat(2, 0).repeat(2, 1)
    filters = np.tile(np.reshape(["rgb".index(letter) for letter in pattern], (2, 2)), (3, 4))
    mosaic = np.take_along_axis(picture, filters[:, :, None], 2)
    assert read_image(raw(mosaic, f"bayer_{pattern}8", 3)).tolist() == picture.tolist()
    deep = (mosaic * 257.0).astype(">u2")
    assert read_image(raw(deep, f"bayer_{pattern}16", 3)).tolist() == (picture * 257.0).tolist()


def test_depth_gives_the_same_shades_however_it_is_sent():
    images = with_camera({"resize": [5, 1], "as": "gray", "value_range": [0.5, 3.05]}).images
    millimetres = [[0, 250, 1000, 2000, 5000]]
    size = {"width": 5, "height": 1}
    pictures = [
        *(read_image(raw(np.array(millimetres, order), "16UC1", 3, **size)) for order in ("<u2", ">u2")),
        read_image(raw(np.array([[np.nan, -np.inf, 1, 2, np.inf]], "<f4"), "32FC1", 3, **size)),
        read_compressed(compressed_depth(millimetres, "16UC1; compressedDepth png")),
        read_compressed(compressed_depth([[0, 3990, 990, 490, 190]], "32FC1; compressedDepth", 1000, -10)),
    ]
    for picture in pictures:
        assert images.process("eye", picture).ravel().tolist() == [0, 0, 50, 150, 255]


def test_only_an_image_of_over_8_bits_has_a_value_range():
    counts = PICTURE[:, :, 0].astype(np.uint16) * 16
    ranged = with_camera({"resize": [8, 6], "as": "gray", "value_range": [0, 4080]}).images
    for picture in (read_image(raw(counts, "mono16")), read_compressed(compressed(counts, "PNG"))):
        assert ranged.process("eye", picture)[0].tolist() == PICTURE[:, :, 0].tolist()
        with pytest.raises(ValueError, match="needs `value_range"):
            with_camera({"resize": [8, 6]}).images.process("eye", picture)
    with pytest.raises(ValueError, match="it has 8 bits a pixel"):
        ranged.process("eye", PICTURE)


def test_png_and_jpeg_keep_their_colours():
    assert read_compressed(compressed(PICTURE, "PNG")).tolist() == PICTURE.tolist()
    orange = np.full((16, 16, 3), (250, 120, 10), np.uint8)
    np.testing.assert_allclose(read_compressed(compressed(orange, "JPEG")), orange, atol=4)


def test_a_bad_image_is_refused_with_its_cause():
    whole = compressed(PICTURE, "PNG")
    for read, message, words in [
        (read_image, raw(PICTURE, "8UC2"), "unknown encoding '8UC2'"),
        (read_image, raw(PICTURE, "yuyv", width=7), "odd size 7×6"),
        (read_image, raw(PICTURE[:, :, 0], "nv12"), "too few for 8×6"),
        (read_image, raw(PICTURE[:, :, 0], "16UC1"), "too few for 8×6"),
        (read_image, raw(PICTURE[:5], "rgb8"), "too few for 8×6"),
        (read_image, raw(PICTURE[:, :, 0], "rgb8"), "too few for 8×6"),
        (read_compressed, SimpleNamespace(format="png", data=whole.data[:100]), "not a whole JPEG or PNG"),
        (read_compressed, compressed(PICTURE, "TIFF"), "its format is 'tiff'"),
        (read_compressed, compressed_depth([[1]], "16UC1; compressedDepth rvl"), "format to png"),
        (read_compressed, SimpleNamespace(format="32FC1; compressedDepth", data=b"1"), "not a whole"),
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
        message = SimpleNamespace(
            data=pack_frame(np.full(3, value, np.uint8), np.empty(0, np.float32), taken_at)
        )
        assert readings.receive("eye", message, 11) == (value == 2)
    assert (readings.frame.ravel().tolist(), readings.ages(11)[1]) == ([2, 2, 2], 0.5)


def test_a_stack_begins_by_repeating_its_first_frame():
    frames = FrameStack(3)
    stacks = [frames.push(np.full((1, 1, 1), number, np.uint8)).ravel().tolist() for number in (1, 2, 3, 4)]
    assert stacks == [[1, 1, 1], [1, 1, 2], [1, 2, 3], [2, 3, 4]]


@pytest.mark.parametrize("size", [[3, 1], [2, 2]])
def test_ros_tools_decode_the_frames_of_a_step(size):
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    session = session_of(with_camera({"resize": size}))
    store = get_typestore(Stores.EMPTY)
    store.register(get_types_from_msg(session.message_definition(), "rtcontrol_msgs/msg/Step"))
    stored = compress(make_records(session, 1, first=5)[0], session)
    step = store.deserialize_cdr(b"\0\1\0\0" + stored, "rtcontrol_msgs/msg/Step")
    rows = np.frombuffer(zstandard.decompress(bytes(step.compressed_frames)), np.uint8).reshape(-1, size[0])
    assert (*rows.cumsum(axis=0, dtype=np.uint8).reshape(2, -1).tolist(), step.robot) == (
        [5] * session.frame_size,
        [6] * session.frame_size,
        "test",
    )


def test_the_contract_holds_the_preprocessing():
    trained = contract_of(with_camera({"resize": [4, 4]}))
    fit(with_camera({"resize": [4, 4]}, **{"sensors.eye.type": "CompressedImage"}), trained, "policy")
    for change in (
        {"resize": [4, 5]},
        {"crop": [0, 0, 4, 4]},
        {"frames": 2},
        {"as": "gray"},
        {"value_range": [0, 1]},
    ):
        with pytest.raises(UserError, match="does not fit"):
            fit(with_camera({"resize": [4, 4]} | change), trained, "policy")


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([], "no term reads this camera"),
        ([{}], "observation.1: eye.image needs `resize"),
        ([{"resize": [4, 4], "scale": 2}], "`scale` does not apply"),
        ([{"resize": [4, 4], "from": "eye.depth"}], "only field is eye.image"),
        ([{"resize": [4, 4]}, {"resize": [4, 4], "frames": 2}], "the same `frames`"),
        ([{"resize": [1280, 720]}], "the limit is 1,048,576"),
        ([{"resize": [4, 4], "value_range": 2}], "with high above low"),
        ([{"crop": [0, 0, 0, 4]}], "a width and a height above 0"),
        (
            [{"resize": [4, 4]}, {"from": "joints.velocity", "frames": 2}],
            "`frames` does not apply to joints.velocity",
        ),
        (
            [{"resize": [4, 4]}, {"from": "joints.velocity", "value_range": [0, 1]}],
            "`value_range` does not apply to joints.velocity",
        ),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_image_term_is_refused(terms, message):
    with pytest.raises(UserError, match=re.escape(message)):
        with_camera(*terms)
