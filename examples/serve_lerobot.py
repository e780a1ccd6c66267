"""Serve a LeRobot checkpoint in openpi's protocol, which `rtcontrol deploy ws://HOST:PORT` speaks.

Run it in LeRobot's own environment, after `pip install 'websockets>=15' msgpack`. It needs nothing of rtcontrol.

A request holds the checkpoint's inputs under LeRobot's names, with pictures as uint8 (height, width, 3), and the
task as `prompt`. `state` may stand for `observation.state`. The reply's `actions` are in the units of the training
data. If RTCONTROL_API_KEY is set, a client must bring that key.
"""

import argparse
import contextlib
import hmac
import os
import threading
import traceback
from typing import Any

import msgpack
import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import ServerConnection, serve


class Checkpoint:
    def __init__(self, name: str, device: str | None) -> None:
        self.config = config = PreTrainedConfig.from_pretrained(name)
        config.device = device or config.device
        # rtcontrol decides how much of a chunk is played, and blends chunks itself.
        config.n_action_steps = getattr(config, "chunk_size", None) or config.n_action_steps
        if hasattr(config, "temporal_ensemble_coeff"):
            config.temporal_ensemble_coeff = None
        self.policy = get_policy_class(config.type).from_pretrained(name, config=config)
        self.normalize, self.unnormalize = make_pre_post_processors(
            config, name, preprocessor_overrides={"device_processor": {"device": config.device}}
        )
        self.lock = threading.Lock()

    def chunk(self, request: dict[str, Any]) -> np.ndarray:
        request = {"observation.state": request.get("state")} | request
        batch: dict[str, Any] = {"task": request.get("prompt", "")}
        for name, feature in self.config.input_features.items():
            if not isinstance(request.get(name), np.ndarray):
                raise ValueError(f"the checkpoint needs '{name}': add it to the robot file's policy.inputs")
            values = torch.from_numpy(request[name].astype(np.float32))
            if feature.type.name == "VISUAL":
                values = values.permute(2, 0, 1) / 255
            if tuple(values.shape) != tuple(feature.shape):
                raise ValueError(f"'{name}' has the shape {list(values.shape)}, not {list(feature.shape)}")
            batch[name] = values[None]
        with self.lock, torch.inference_mode():
            batch = self.normalize(batch)
            # After a reset the first call runs the network, and the others empty the policy's own queue.
            self.policy.reset()
            actions = [self.policy.select_action(dict(batch)) for _ in range(self.config.n_action_steps)]
            return torch.cat([self.unnormalize(action) for action in actions]).float().cpu().numpy()

    def handle(self, connection: ServerConnection) -> None:
        with contextlib.suppress(ConnectionClosed):
            connection.send(msgpack.packb({"policy": self.config.type}))
            for message in connection:
                try:
                    chunk = self.chunk(msgpack.unpackb(message, object_hook=as_array))
                except Exception as error:
                    traceback.print_exc()
                    connection.send(f"{type(error).__name__}: {error}")
                    connection.close(1011)
                    return
                array = {b"data": chunk.tobytes(), b"dtype": chunk.dtype.str, b"shape": chunk.shape}
                connection.send(msgpack.packb({"actions": {b"__ndarray__": True} | array}))


def as_array(values: dict[Any, Any]) -> Any:
    if b"__ndarray__" not in values:
        return values
    if np.dtype(values[b"dtype"]).kind not in "biuf":
        raise ValueError("only arrays of numbers are taken")
    return np.frombuffer(values[b"data"], values[b"dtype"]).reshape(values[b"shape"])


def check_key(connection: ServerConnection, request: Any) -> Any:
    key = os.environ.get("RTCONTROL_API_KEY", "").strip()
    given = request.headers.get("Authorization", "").encode(errors="replace")
    if key and not hmac.compare_digest(given, f"Api-Key {key}".encode()):
        return connection.respond(401, "wrong key\n")
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint", help="a `pretrained_model` folder, or an id on the Hugging Face Hub")
    parser.add_argument("--host", default="127.0.0.1", help="where to listen (default: this computer only)")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--device", help="such as cpu or cuda (default: the checkpoint's)")
    args = parser.parse_args()
    checkpoint = Checkpoint(args.checkpoint, args.device)
    # A web page always sends an origin, and so cannot reach this through the user's browser.
    options = {"origins": [None], "process_request": check_key, "compression": None, "max_size": 2**25}
    with serve(checkpoint.handle, args.host, args.port, **options) as server:
        print(f"serving chunks of {checkpoint.config.n_action_steps} actions on ws://{args.host}:{args.port}")
        for name, feature in checkpoint.config.input_features.items():
            print(f"  {name}: {list(feature.shape)}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
