"""Reading data as `--demos` does, and runs to read."""

import numpy as np

from rtcontrol.config.contract import contract_of
from rtcontrol.runs.datasets import read_dataset
from rtcontrol.runs.folder import RunFolder, RunSettings
from rtcontrol.runs.step_log import StepLog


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
