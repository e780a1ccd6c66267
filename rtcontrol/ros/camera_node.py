"""The camera node: decodes, resizes and encodes images in a process of its own, so that none of that delays a tick."""

import time
from array import array
from functools import partial
from typing import Any

from std_msgs.msg import UInt8MultiArray

from rtcontrol.config.field_paths import message_class
from rtcontrol.launcher.graph import CAMERA_NODE, NodeConfig
from rtcontrol.link.reports import Reporter, run_child
from rtcontrol.process import StopRequest
from rtcontrol.ros import node as ros
from rtcontrol.ros.image_subscription import ImageSubscription
from rtcontrol.ros.realtime import raise_priority, wake_promptly
from rtcontrol.sensing.images import pack_frame
from rtcontrol.sensing.sight import Sight


def main(values: dict[str, Any], reporter: Reporter, stop: StopRequest) -> None:
    config = NodeConfig.model_validate(values)
    description = config.description()
    robot = description.robot
    images = description.images
    assert images
    sight = Sight(robot, images)
    complaints: dict[str, str] = {}

    def pass_on(name: str, publisher: Any, message: Any) -> None:
        picture = robot.sensors[name].kind.picture
        assert picture
        taken_at = time.monotonic()
        try:
            pixels = images.process(name, picture(message))
        except ValueError as error:  # without frames the camera counts as silent, which stops the robot
            if complaints.get(name) != str(error):
                complaints[name] = str(error)
                reporter.notify(f"cannot use an image of '{name}': {error}")
        else:
            publisher.publish(
                UInt8MultiArray(data=array("B", pack_frame(pixels, sight.see(name, pixels), taken_at)))
            )

    wake_promptly()
    with ros.open_node(config.own(CAMERA_NODE), config.namespace) as node:
        spinner = ros.Spinner(node)
        priority = robot.realtime.priority
        subscriptions = []
        for name in images.channels:
            sensor = robot.sensors[name]
            publisher = node.create_publisher(UInt8MultiArray, config.frames_topic(name), ros.NEWEST_ONLY)
            kind = message_class(sensor.kind.ros_type)
            topic = config.resolve(sensor.topic)
            subscriptions.append(
                ImageSubscription(node, spinner, kind, topic, partial(pass_on, name, publisher))
            )
        raise_priority(priority - 1 if priority and priority > 1 else None)  # never in the policy node's way
        while not stop:
            for subscription in subscriptions:
                subscription.follow_publishers()
            if spinner.is_idle:
                time.sleep(0.02)
            else:
                spinner.wait(0.1)
                spinner.take_messages()


if __name__ == "__main__":
    run_child(main)
