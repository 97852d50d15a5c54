"""Prints where the speech is in a clip, by streaming it through Silero VAD with `runnel run`."""

import argparse
import json
import shlex
import subprocess
import tempfile
from pathlib import Path

SCRIPT = """<speak>A runnel is a small stream.
<break time="2s"/> This one listens for speech, one frame at a time. <break time="1s"/></speak>"""

# Silero takes 512 new samples after the 64 before them, and carries an LSTM's state.
OPTIONS = shlex.split(
    "--rate 16000 --hop 512 --shape input=1,576 --shape state=2,1,128 "
    "--const sr=16000 --state state=stateN"
)
THRESHOLD = 0.5
# A pause shorter than this many seconds lies between words, not between utterances.
SHORTEST_PAUSE = 0.3
BARS = " ▁▂▃▄▅▆▇█"
CHART_WIDTH = 80


def find_speech(probabilities: list[float], frame_seconds: float) -> list[tuple[float, float]]:
    """The start and end of each utterance, in seconds."""
    spans: list[tuple[float, float]] = []
    for frame, probability in enumerate(probabilities):
        if probability < THRESHOLD:
            continue
        start, end = frame * frame_seconds, (frame + 1) * frame_seconds
        if spans and start - spans[-1][1] < SHORTEST_PAUSE:
            start = spans.pop()[0]
        spans.append((start, end))
    return spans


def chart(probabilities: list[float]) -> str:
    picks = (probabilities[k * len(probabilities) // CHART_WIDTH] for k in range(CHART_WIDTH))
    return "".join(BARS[round(probability * (len(BARS) - 1))] for probability in picks)


def report(runnel: str, model: Path, clip: Path) -> None:
    command = [runnel, "run", str(model), "-i", f"input={clip}", *OPTIONS, "--json"]
    print(f"\n$ {shlex.join(command)}\n", flush=True)
    finished = subprocess.run(command, stdout=subprocess.PIPE)
    if finished.returncode != 0:
        raise SystemExit(finished.returncode)
    result = json.loads(finished.stdout)
    probabilities = [frame[0][0] for frame in result["outputs"]["output"]]
    frame_seconds = result["hop"] / result["rate"]

    print(f"|{chart(probabilities)}| {len(probabilities) * frame_seconds:.1f} s")
    for start, end in find_speech(probabilities, frame_seconds):
        print(f"speech from {start:5.2f} s to {end:5.2f} s")
    microseconds = result["microseconds_per_frame"]
    print(f"{microseconds:.1f} µs per frame of {frame_seconds * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="silero_vad.onnx")
    parser.add_argument("clip", type=Path, nargs="?", help="default: one that espeak-ng speaks")
    parser.add_argument("--runnel", default="runnel", help="the path of the command")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clip = arguments.clip or Path(folder, "spoken.wav")
        if not arguments.clip:
            subprocess.run(["espeak-ng", "-m", "-w", clip, SCRIPT], check=True)
        report(arguments.runnel, arguments.model, clip)


if __name__ == "__main__":
    main()
