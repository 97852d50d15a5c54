"""Spoken digits from espeak-ng, in noise, and the log-mel features that the GRU was trained on."""

import io
import subprocess
import wave

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
ACCENTS = ["en-us", "en-gb", "en-gb-x-rp", "en-029"]
SPEAKERS = ["m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4"]

RATE = 16000
FULL_SCALE = 32768
FRAME, HOP, FFT_SIZE = 480, 320, 512
BANDS, LOWEST_HZ, HIGHEST_HZ = 40, 20, 7600
POWER_FLOOR = 1e-6
# The GRU takes logarithms that are brought to about zero mean and unit deviation.
MEAN, DEVIATION = -1, 2

Floats = NDArray[np.float64]


def spoken(word: str, rng: np.random.Generator) -> Floats:
    voice = f"{rng.choice(ACCENTS)}+{rng.choice(SPEAKERS)}"
    manner = ["-v", voice, "-s", str(rng.integers(130, 200)), "-p", str(rng.integers(30, 70))]
    command = ["espeak-ng", *manner, "-z", "--stdout", word]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as clip:
        samples = np.frombuffer(clip.readframes(clip.getnframes()), np.int16)
        length = len(samples) * RATE // clip.getframerate()
    return np.fft.irfft(np.fft.rfft(samples), length)[:RATE]


def at_level(signal: Floats, decibels: float) -> Floats:
    gain: float = 10 ** (decibels / 20) / np.sqrt(np.mean(signal**2))
    return gain * signal


def clip_of(digit: int, rng: np.random.Generator) -> NDArray[np.int16]:
    """One second, with the word somewhere in it, over noise between white and pink."""
    word = spoken(WORDS[digit], rng)
    before = rng.integers(RATE - len(word) + 1)
    speech = np.pad(word, (before, RATE - len(word) - before))
    spectrum = np.fft.rfft(rng.standard_normal(RATE))
    noise = np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** rng.uniform(0, 0.5))
    mixed = at_level(speech, rng.uniform(2, 20)) + at_level(noise, 0)
    samples = at_level(mixed, rng.uniform(-32, -18)) * FULL_SCALE
    return np.clip(samples, -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def mel_filters() -> Floats:
    """[bins, bands]: triangles of peak 1, evenly spaced in mel."""
    lowest, highest = 2595 * np.log10(1 + np.array([LOWEST_HZ, HIGHEST_HZ]) / 700)
    corners = 700 * (10 ** (np.linspace(lowest, highest, BANDS + 2) / 2595) - 1)
    hertz = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
    return np.stack([np.interp(hertz, corners[k : k + 3], [0, 1, 0]) for k in range(BANDS)], 1)


def log_mel(clips: NDArray[np.int16]) -> Floats:
    """[clips, samples] to [clips, frames, bands]."""
    frames = sliding_window_view(clips / FULL_SCALE, FRAME, axis=-1)[:, ::HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(FRAME), FFT_SIZE)) ** 2
    features: Floats = (np.log(power @ mel_filters() + POWER_FLOOR) - MEAN) / DEVIATION
    return features
