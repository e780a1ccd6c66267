"""Bags as other people's recorders write them."""

import numpy as np
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

START_NS = 1_700_000_000 * 10**9
STORE = get_typestore(Stores.ROS2_HUMBLE)


def message(kind, **fields):
    package, name = kind.split("/")
    return STORE.types[f"{package}/msg/{name}"](**fields)


def header(seconds=0.0):
    sec, nanosec = divmod(round(seconds * 1e9), 10**9)
    stamp = message("builtin_interfaces/Time", sec=sec, nanosec=nanosec)
    return message("std_msgs/Header", stamp=stamp, frame_id="")


def joints(position, velocity=None, names=("left", "right"), stamp=0.0):
    return message(
        "sensor_msgs/JointState",
        header=header(stamp),
        name=list(names),
        position=np.array(position, float),
        velocity=np.zeros(len(names)) if velocity is None else np.array(velocity, float),
        effort=np.empty(0),
    )


def array(values):
    layout = message("std_msgs/MultiArrayLayout", dim=[], data_offset=0)
    return message("std_msgs/Float64MultiArray", layout=layout, data=np.array(values, float))


def write_bag(path, entries, storage="MCAP", compression="NONE"):
    """`entries` are (seconds, topic, message), in the order of their times."""
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    if compression != "NONE":
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for seconds, topic, one in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, one.__msgtype__, typestore=STORE)
            data = STORE.serialize_cdr(one, one.__msgtype__)
            writer.write(connections[topic], START_NS + round(seconds * 1e9), data)
    return path
