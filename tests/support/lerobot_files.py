"""LeRobot datasets as its own writer lays them out, written without the product."""

import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

PATHS = {
    "v3.0": (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
    "v2.1": (
        "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    ),
}


def write_lerobot(folder, episodes, names, version="v3.0", fps=50, videos=None, codec=("h264", {})):
    """Each episode is a dictionary of columns. `videos` has, by feature, (episode, row) → picture."""
    videos = videos or {}
    lengths = [len(episode["action"]) for episode in episodes]
    groups = [range(len(episodes))] if version == "v3.0" else [[index] for index in range(len(episodes))]
    data_path, video_path = PATHS[version]
    for group in groups:
        numbers = {"chunk_index": 0, "file_index": 0, "episode_chunk": 0, "episode_index": group[0]}
        tables = [_table(episodes[index], index, fps) for index in group]
        pq.write_table(pa.concat_tables(tables), _made(folder / data_path.format(**numbers)))
        for key, draw in videos.items():
            pictures = (draw(index, row) for index in group for row in range(lengths[index]))
            _film(_made(folder / video_path.format(video_key=key, **numbers)), pictures, fps, *codec)

    listed = [{"episode_index": index, "length": length} for index, length in enumerate(lengths)]
    if version == "v3.0":
        for row in listed:
            for prefix in ("data", *(f"videos/{key}" for key in videos)):
                row |= {f"{prefix}/chunk_index": 0, f"{prefix}/file_index": 0}
            start = sum(lengths[: row["episode_index"]]) / fps
            row |= {f"videos/{key}/from_timestamp": start for key in videos}
        pq.write_table(
            pa.Table.from_pylist(listed), _made(folder / "meta/episodes/chunk-000/file-000.parquet")
        )
    else:
        _made(folder / "meta/episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in listed))
    features = {
        key: {"dtype": "video", "shape": list(draw(0, 0).shape), "info": {}} for key, draw in videos.items()
    }
    for key, values in episodes[0].items():
        dtype = "image" if isinstance(values[0], dict) else "float32"
        features[key] = {"dtype": dtype, "shape": [int(np.size(values[0]))], "names": names.get(key)}
    info = {"codebase_version": version, "fps": fps, "features": features, "robot_type": None}
    (folder / "meta/info.json").write_text(
        json.dumps(info | {"data_path": data_path, "video_path": video_path})
    )
    return folder


def _table(columns, index, fps):
    rows = np.arange(len(columns["action"]))
    plain = {
        key: values.tolist() if isinstance(values, np.ndarray) else values for key, values in columns.items()
    }
    return pa.table({"timestamp": np.float32(rows / fps), "episode_index": rows * 0 + index} | plain)


def _film(file, pictures, fps, codec, options):
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, fps, options={"g": "2"} | options)
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.height, stream.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def _made(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    return file
