"""Bags, as two readers that share no code with each other or with the product see them."""

from collections import defaultdict


def read_bag(path):
    """Each topic's (time, message)s, by rosbags. MCAP's own reader must decode as many."""
    from mcap.reader import make_reader
    from mcap_ros2.decoder import DecoderFactory
    from rosbags.highlevel import AnyReader

    messages = defaultdict(list)
    with AnyReader([path]) as reader:
        for topic, time, data in reader.messages():
            messages[topic.topic].append((time, reader.deserialize(data, topic.msgtype)))
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        assert len(list(reader.iter_decoded_messages())) == sum(map(len, messages.values()))
    return dict(messages)
