"""Reading data as `--demos` does, and runs to read."""

import numpy as np
from onnx import TensorProto

from rtcontrol.config.contract import contract_of
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog
from rtcontrol.vision.encoder import FEATURES, PICTURE
from rtcontrol.vision.graphs import GraphWriter, port


def read(name, description, notices=None):
    notify = print if notices is None else notices.append
    return np.concatenate([records for _, records, _ in read_dataset(str(name), description, notify)])


def write_run(path, description, session, records):
    """`records` are packed steps."""
    run = RunFolder(path)
    run.save(description, RunSettings())
    log = StepLog(run.log_folder(), print)
    log.begin(session, contract_of(description))
    for record in records:
        log.append(record)
    log.finish_file()
    run.unlock()
    return run


def write_mean_encoder(path, width, height):
    """Its three features are a picture's mean colours."""
    graph = GraphWriter("mean")
    graph.add("ReduceMean", graph.add("Cast", PICTURE, to=1), axes=[2, 3], keepdims=0, output=FEATURES)
    picture = port(PICTURE, [1, 3, height, width], TensorProto.UINT8)
    path.write_bytes(graph.model([picture], [port(FEATURES, [1, 3])]).SerializeToString())
    return {"resize": [width, height], "encoder": str(path), "keypoints": 1}
