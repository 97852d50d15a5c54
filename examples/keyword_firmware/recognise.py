"""Quantises a spoken-digit GRU, builds it into firmware, and speaks to it on an emulated board."""

import argparse
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import speech
from front_end import with_front_end
from numpy.typing import NDArray

import runnel

HERE = Path(__file__).resolve().parent
MACHINES = {"cortex-m4": "mps2-an386", "cortex-m55": "mps3-an547"}
CALIBRATION_WORDS = 30


def run(*command: object, folder: Path) -> str:
    words = [str(word) for word in command]
    print(f"$ {shlex.join(words)}", flush=True)
    finished = subprocess.run(words, cwd=folder, stdout=subprocess.PIPE, text=True)
    if finished.returncode != 0:
        sys.exit(f"{finished.stdout}{words[0]} failed")
    return finished.stdout


def quantised_gru(rng: np.random.Generator) -> bytes:
    clips = np.stack([speech.clip_of(word % 10, rng) for word in range(CALIBRATION_WORDS)])
    return runnel.quantize(HERE / "gru.onnx", {"features": speech.log_mel(clips)}).onnx


def features_of(samples: NDArray[np.int16]) -> NDArray[np.float32]:
    """One frame for each hop, as a driver that keeps the samples before it would compute them."""
    signal = np.pad(samples, (speech.FRAME - speech.HOP, 0))
    return speech.log_mel(signal[None]).astype(np.float32)


def build(system: str, settings: dict[str, object], folder: Path) -> None:
    project = HERE / "firmware"
    if system == "make":
        variables = (f"{name}={value}" for name, value in settings.items())
        run("make", "-f", project / "Makefile", *variables, folder=folder)
    else:
        definitions = (f"-D{name}={value}" for name, value in settings.items())
        run("cmake", project, "--toolchain", project / "arm.cmake", *definitions, folder=folder)
        run("cmake", "--build", ".", folder=folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("digits", nargs="?", default="3141592653", help="what to say")
    parser.add_argument("--audio", action="store_true", help="compute the features on the board")
    parser.add_argument("--target", choices=MACHINES, default="cortex-m4")
    parser.add_argument("--build-with", choices=["make", "cmake"], default="make")
    parser.add_argument("--folder", type=Path, default="build/keyword_firmware", help="for files")
    arguments = parser.parse_args()
    if not (arguments.digits.isascii() and arguments.digits.isdigit()):
        parser.error(f"it can say only digits, not {arguments.digits!r}")
    name = "samples" if arguments.audio else "features"
    folder = arguments.folder.resolve() / f"{name}-{arguments.target}-{arguments.build_with}"
    folder.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(0)
    model = quantised_gru(rng)
    samples = np.concatenate([speech.clip_of(int(digit), rng) for digit in arguments.digits])
    (folder / "digits.onnx").write_bytes(with_front_end(model) if arguments.audio else model)
    (samples if arguments.audio else features_of(samples)).tofile(folder / "microphone.bin")

    chunk = speech.HOP if arguments.audio else 1
    build(arguments.build_with, {"CPU": arguments.target, "INPUT": name, "CHUNK": chunk}, folder)
    print(run("arm-none-eabi-size", "firmware.elf", folder=folder))
    board = ["-machine", MACHINES[arguments.target], "-nographic", "-monitor", "none"]
    board += ["-serial", "none", "-semihosting", "-kernel", "firmware.elf"]
    heard = run("qemu-system-arm", *board, folder=folder).split()

    print(f"\nsaid:  {' '.join(arguments.digits)}\nheard: {' '.join(heard)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
