"""Measures how much of each recording in a folder is speech, with Silero VAD on a Dask cluster."""

import argparse
import csv
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields
from pathlib import Path

import numpy as np
import soundfile
import soxr
from distributed import Client, LocalCluster, as_completed
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import runnel

RATE = 16000
# Each of Silero's frames starts with the end of the one before.
HOP = 512
CONTEXT = 64
SPEECH_THRESHOLD = 0.5
BLOCK_SECONDS = 30
SUFFIXES = {".aif", ".opus", *(f".{name.lower()}" for name in soundfile.available_formats())}


@dataclass
class Score:
    file: str
    seconds: float | None = None
    speech_seconds: float | None = None
    error: str = ""


def mono_blocks(audio: soundfile.SoundFile) -> Iterator[NDArray[np.float32]]:
    resampler = soxr.ResampleStream(audio.samplerate, RATE, 1)
    while len(block := audio.read(BLOCK_SECONDS * audio.samplerate, "float32", always_2d=True)):
        yield resampler.resample_chunk(block.mean(axis=1))
    yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def score(name: str, folder: Path, model: runnel.Model) -> Score:
    """Runs on a worker. Its threads share the model, and each recording has its own stream."""
    stream = model.stream()
    pending = np.zeros(CONTEXT, np.float32)
    samples = speech_frames = 0
    try:
        with (folder / name).open("rb") as file, soundfile.SoundFile(file) as audio:
            for block in mono_blocks(audio):
                samples += len(block)
                pending = np.concatenate([pending, block])
                if len(pending) < CONTEXT + HOP:
                    continue
                frames = sliding_window_view(pending, CONTEXT + HOP)[::HOP, None]
                probabilities = stream.run({"input": frames})["output"]
                speech_frames += int((probabilities > SPEECH_THRESHOLD).sum())
                pending = pending[len(frames) * HOP :]
    except soundfile.LibsndfileError as error:
        return Score(name, error=error.error_string)
    except OSError as error:
        return Score(name, error=str(error))
    return Score(name, samples / RATE, speech_frames * HOP / RATE)


def score_all(client: Client, model: runnel.Model, folder: Path, names: list[str]) -> list[Score]:
    # As a task of its own, the model is pickled once, and reaches workers that join later too.
    shared = client.submit(lambda: model)
    futures = client.map(score, names, folder=folder, model=shared)
    for done, _ in enumerate(as_completed(futures), 1):
        if sys.stderr.isatty():
            print(f"{done} of {len(names)}", end="\r", file=sys.stderr)
    return list(client.gather(futures))


def write_table(path: Path, scores: list[Score]) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Score)])
        writer.writeheader()
        writer.writerows(map(asdict, scores))
    partial.replace(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="silero_vad.onnx")
    parser.add_argument("folder", type=Path, help="searched with its subfolders")
    parser.add_argument("-o", "--output", type=Path, default=Path("scores.csv"))
    parser.add_argument("--scheduler", help="a cluster's address (default: start a local one)")
    parser.add_argument("--workers", type=int, help="of the local cluster (default: by the cores)")
    arguments = parser.parse_args()

    folder = arguments.folder.resolve()
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = sorted(str(path.relative_to(folder)) for path in found)
    if not names:
        parser.error(f"{folder} holds no recording")
    if not arguments.output.parent.is_dir():
        parser.error(f"there is no folder {arguments.output.parent}")
    try:
        model = runnel.load(
            arguments.model,
            shapes={"input": (1, CONTEXT + HOP), "state": (2, 1, 128)},
            constants={"sr": RATE},
            state={"state": "stateN"},
        )
    except runnel.Error as error:
        sys.exit(f"error: {error}")

    with ExitStack() as stack:
        # Dask's own default would serve a dashboard to the whole network.
        cluster = arguments.scheduler or stack.enter_context(
            LocalCluster(
                n_workers=arguments.workers,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
            )
        )
        scores = score_all(stack.enter_context(Client(cluster)), model, folder, names)
    write_table(arguments.output, scores)
    failed = sum(bool(each.error) for each in scores)
    print(f"scored {len(scores) - failed} of {len(scores)} recordings into {arguments.output}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
