"""Seeded sweeps over the operators whose geometry Runnel works out for itself."""

import numpy as np
import pytest

from onnx_graphs import assert_same, check, floats, ints, load, normal, onnx_reference, run, single

pytestmark = pytest.mark.usefixtures("each_isa")


class Geometry:
    """Random windows over one to three spatial axes."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.rank = 1 + seed % 3
        self.kernel = self.draw(1, 4)
        self.strides = self.draw(1, 3)
        self.dilations = self.draw(1, 2)
        self.extent = (self.kernel - 1) * self.dilations + 1
        self.space = self.extent + self.draw(0, 5)

    def draw(self, low, high):
        return self.random.integers(low, high, self.rank, endpoint=True)

    def attributes(self):
        pads = np.concatenate([self.draw(0, self.kernel - 1), self.draw(0, self.kernel - 1)])
        return {"strides": self.strides, "dilations": self.dilations, "pads": pads}


@pytest.mark.parametrize("seed", range(45))
def test_convolution(seed):
    shape, groups = Geometry(seed), 1 + seed % 2
    x, weights = normal(2, 3 * groups, *shape.space), normal(2 * groups, 3, *shape.kernel)
    check(*single("Conv", x, weights, normal(2 * groups), group=groups, **shape.attributes()))


@pytest.mark.parametrize("seed", range(120))
def test_transposed_convolution(seed):
    shape, groups = Geometry(seed), 1 + seed % 2
    attributes = shape.attributes() | {"output_padding": shape.draw(0, shape.strides - 1)}
    full = (shape.space - 1) * shape.strides + shape.extent
    if seed % 5 == 0:
        del attributes["pads"]
        attributes["output_shape"] = full - shape.draw(0, shape.extent - 1)
    elif seed % 5 == 1 and all(shape.extent >= shape.strides):
        del attributes["pads"], attributes["output_padding"]
        attributes["auto_pad"] = shape.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    x, weights = normal(2, 3 * groups, *shape.space), normal(3 * groups, 2, *shape.kernel)
    check(*single("ConvTranspose", x, weights, normal(2 * groups), group=groups, **attributes))


@pytest.mark.parametrize("seed", range(36))
@pytest.mark.parametrize("op", ["AveragePool", "LpPool", "MaxPool"])
def test_pooling(op, seed):
    shape = Geometry(seed)
    attributes = shape.attributes() | {"kernel_shape": shape.kernel, "ceil_mode": seed % 2}
    choice = seed // 2 % 2
    attributes |= {
        "AveragePool": {"count_include_pad": choice},
        "LpPool": {"p": 1 + seed // 3 % 3},
        "MaxPool": {"storage_order": choice, "outputs": 2},
    }[op]
    check(*single(op, normal(2, 3, *shape.space), **attributes))


MAPPINGS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "asymmetric"]
FILTERS = [
    *[{"nearest_mode": m} for m in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")],
    {"mode": "linear"},
    {"mode": "cubic"},
    {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
]


@pytest.mark.parametrize("mapping", [*MAPPINGS, "align_corners"])
@pytest.mark.parametrize("attributes", FILTERS, ids=str)
@pytest.mark.parametrize(
    "target",
    [(floats(1, 1, 2, 3),), (floats(1, 1, 0.5, 1.75),), (None, ints(1, 2, 12, 2))],
    ids=["whole", "fractional", "sizes"],
)
def test_resize(mapping, attributes, target):
    x = normal(1, 2, 6, 9)
    check(*single("Resize", x, None, *target, coordinate_transformation_mode=mapping, **attributes))


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiased_resize(mapping, mode):
    attributes = {"coordinate_transformation_mode": mapping, "mode": mode, "antialias": 1}
    built = single("Resize", normal(16, 5), None, floats(0.25, 2), **attributes)
    check(*built, onnx_reference)


# Dense, factored once and twice, prime, and with a large prime factor.
LENGTHS = [1, 2, 31, 33, 37, 131, 2 * 131, 320, 400, 480, 512, 960, 2048]


def as_parts(spectrum, dtype):
    return np.stack([spectrum.real, spectrum.imag], -1).astype(dtype)


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dft(length, dtype):
    x = normal(2, length, 3, 2).astype(dtype)
    real = x[..., 0].astype(np.float64)
    both = real + 1j * x[..., 1]

    def dft(signal, size=None, **attributes):
        return run(*single("DFT", signal, size, np.int64(1), **attributes))

    assert_same(dft(x), [as_parts(np.fft.fft(both, axis=1), dtype)])
    assert_same(dft(x, inverse=1), [as_parts(np.fft.ifft(both, axis=1), dtype)])
    assert_same(dft(x[..., :1]), [as_parts(np.fft.fft(real, axis=1), dtype)])
    assert_same(dft(x[..., :1], onesided=1), [as_parts(np.fft.rfft(real, axis=1), dtype)])
    half = x[:, : length // 2 + 1]
    signal = np.fft.irfft(both, length, axis=1)[..., None].astype(dtype)
    assert_same(dft(half, np.int64(length), inverse=1, onesided=1), [signal])


@pytest.mark.parametrize("length", [40, 64])
def test_dft_cuts_or_extends_its_input(length):
    check(*single("DFT", normal(2, 50, 1), np.int64(length), opset=17), onnx_reference)


@pytest.mark.parametrize(("length", "hop"), [(16, 5), (320, 160), (400, 160), (512, 128)])
def test_stft(length, hop):
    x, window = normal(2, 1000, 1), normal(length)
    frames = np.lib.stride_tricks.sliding_window_view(x[..., 0], length, 1)[:, ::hop]
    expected = as_parts(np.fft.rfft(frames.astype(np.float64) * window), np.float32)
    assert_same(run(*single("STFT", x, np.int64(hop), window)), [expected])


@pytest.mark.parametrize("length", [320, 400, 480, 512, 960, 4096])
def test_dft_work_is_n_log_n(length):
    proto, _ = single("DFT", normal(1, length, 1), onesided=1)
    assert 0 < load(proto).stream().summary().macs < 14 * length * np.log2(length)
