"""Removes the noise from speech, by streaming its spectrum through GTCRN one frame at a time."""

import argparse
import time
import wave
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import runnel

Samples = NDArray[np.float32]

# What GTCRN was trained on.
RATE = 16000
HOP = 256
# Applied before and after the model, its square adds up to one over the two frames that overlap.
WINDOW = np.sqrt(np.hanning(2 * HOP + 1)[:-1])
STATE = {name: f"{name}_out" for name in ("conv_cache", "tra_cache", "inter_cache")}
FULL_SCALE = 32768


class Denoiser:
    """Takes one hop of samples and gives one back, a hop late, as an audio callback would."""

    def __init__(self, model: Path) -> None:
        self._stream = runnel.load(model, state=STATE).stream()
        self._frame = np.zeros(2 * HOP)
        self._overlap = np.zeros(HOP)

    def process(self, hop: Samples) -> Samples:
        self._frame = np.concatenate([self._frame[HOP:], hop])
        noisy = np.fft.rfft(self._frame * WINDOW)
        parts = np.stack([noisy.real, noisy.imag], axis=-1)
        clean = self._stream.step({"mix": parts[None, :, None]})["enh"][0, :, 0]
        frame = np.fft.irfft(clean[:, 0] + 1j * clean[:, 1]) * WINDOW
        finished, self._overlap = self._overlap + frame[:HOP], frame[HOP:]
        return np.asarray(finished, np.float32)


def denoise(model: Path, samples: Samples) -> Samples:
    denoiser = Denoiser(model)
    # One more hop brings out the last one.
    hops = np.pad(samples, (0, -len(samples) % HOP + HOP)).reshape(-1, HOP)
    return np.concatenate([denoiser.process(hop) for hop in hops])[HOP : HOP + len(samples)]


def read_wav(path: Path) -> Samples:
    try:
        with wave.open(str(path)) as file:
            if (file.getnchannels(), file.getsampwidth(), file.getframerate()) != (1, 2, RATE):
                raise wave.Error("it has another rate, sample size or number of channels")
            data = file.readframes(file.getnframes())
    except (wave.Error, EOFError) as error:
        raise SystemExit(f"error: {path} is not a 16-bit mono WAV at {RATE} Hz: {error}") from None
    return np.frombuffer(data, "<i2", len(data) // 2).astype(np.float32) / np.float32(FULL_SCALE)


def write_wav(path: Path, samples: Samples) -> None:
    integers = np.clip(np.round(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype("<i2")
    with path.open("wb") as raw, wave.open(raw, "wb") as file:
        file.setparams((1, 2, RATE, len(integers), "NONE", ""))
        file.writeframes(integers.tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="GTCRN's streaming ONNX file")
    parser.add_argument("noisy", type=Path, help="a 16-bit mono WAV file at 16 kHz")
    parser.add_argument("clean", type=Path, help="the WAV file to write")
    arguments = parser.parse_args()
    try:
        samples = read_wav(arguments.noisy)
        start = time.perf_counter()
        clean = denoise(arguments.model, samples)
        seconds = time.perf_counter() - start
        write_wav(arguments.clean, clean)
    except (runnel.Error, OSError) as error:
        raise SystemExit(f"error: {error}") from None
    print(f"wrote {arguments.clean}: {len(samples) / RATE:.1f} s of audio in {seconds:.2f} s")


if __name__ == "__main__":
    main()
