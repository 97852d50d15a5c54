"""Files as exporters write them, and files that are damaged, hostile or not models at all."""

import contextlib
import io
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper

import runnel
from onnx_graphs import (
    assert_same,
    check,
    declared,
    floats,
    graph,
    ints,
    load,
    model,
    node,
    normal,
    onnx_runtime,
    run,
    single,
)

X = normal(2, 3)
FEED = {"x": X}
W = normal(3, 4)


def layer():
    nodes = [node("MatMul", ["x", "w"], ["p"]), node("Relu", ["p"], ["y"])]
    return model(nodes, FEED, ["y"], {"w": W})


def assert_is_layer(loaded):
    assert_same([loaded.run(FEED)["y"]], [np.maximum(X @ W, 0)])


def test_untidy_declarations_are_tolerated():
    proto = layer()
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_value = -1
    proto.graph.input.append(declared("w", W))
    proto.graph.output[0].CopyFrom(declared("y", normal(9, 9, 9)))
    proto.opset_import.append(helper.make_opsetid("com.example.unused", 99))
    proto.graph.node.append(node("NeverHeardOf", ["p"], ["unread"]))
    proto.graph.node.reverse()
    helper.set_model_props(proto, {"rate": "16000"})
    loaded = load(proto)
    assert [(each.name, each.shape) for each in loaded.inputs] == [("x", (None, 3))]
    assert loaded.metadata == {"rate": "16000"}
    assert_is_layer(loaded)


def test_outputs_may_be_scalars_inputs_or_weights():
    proto = model([node("ReduceSum", ["x"], ["y"], keepdims=0)], FEED, ["y", "x", "w"], {"w": W})
    assert_same(run(proto, FEED), [X.sum(), X, W])


def test_a_length_frozen_into_an_expand_is_named():
    expand = node("Expand", ["x", "frozen"], ["y"], name="/rnn/Expand")
    proto = model([expand], FEED, ["y"], {"frozen": ints(2, 3)})
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "time"
    with pytest.raises(runnel.Error, match=r'"/rnn/Expand" \(Expand\).*\[5, 3\].*\[2, 3\]'):
        run(proto, {"x": normal(5, 3)})


@pytest.mark.parametrize("code", sorted({*range(1, 14)} - {TensorProto.STRING}))
def test_typed_elements(code):
    values = ints(-3, 0, 100).astype(helper.tensor_dtype_to_np_dtype(code))
    constant = node("Constant", [], ["y"], value=helper.make_tensor("", code, [3], values))
    assert_same(run(model([constant], {}, ["y"]), {}), [values])


def test_repeated_fields_may_be_packed_or_not():
    def nested(number, *parts):
        payload = b"".join(parts)
        return bytes([number << 3 | 2, len(payload)]) + payload

    # The usual writer does the opposite: it packs the floats and not the dimensions.
    elements = [b"\x25" + value.tobytes() for value in floats(1.5, -2)]
    tensor = nested(5, nested(1, b"\x01\x02"), b"\x10\x01", *elements, nested(8, b"y"))
    proto = model([], {}, ["y"])
    outputs = proto.graph.SerializeToString()
    proto.ClearField("graph")
    loaded = runnel.load(proto.SerializeToString() + nested(7, outputs, tensor))
    assert_same([loaded.run({})["y"]], [floats([1.5, -2])])


def function(name, nodes, inputs=("a",), **fields):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, inputs, ["b"], nodes, opsets, **fields)


def referring(proto, name, reference):
    proto.attribute.add(name=name, ref_attr_name=reference, type=AttributeProto.FLOAT)
    return proto


def test_a_saved_model_names_each_node_of_a_function_apart():
    fourth = function("Fourth", [node("Mul", ["a", "a"], ["t"]), node("Mul", ["t", "t"], ["b"])])
    feed = {"x": normal(3)}
    proto = model([node("Fourth", ["x"], ["y"], domain="local")], feed, ["y"], functions=[fourth])
    saved = onnx.load_from_string(load(proto).onnx())
    assert_same(onnx_runtime(saved, feed), [feed["x"] ** 4])


def test_functions_nest_and_take_attributes_defaults_and_optional_inputs():
    leaky = function(
        "Leaky",
        [
            referring(node("LeakyRelu", ["a"], ["t"]), "alpha", "slope"),
            node("Clip", ["t", "low"], ["b"]),
        ],
        ["a", "low"],
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    twice = function(
        "Twice",
        [
            referring(node("Leaky", ["a"], ["t"], domain="local"), "slope", "first"),
            node("Leaky", ["t"], ["b"], domain="local"),
        ],
        attributes=["first"],
    )
    nodes = [
        node("Twice", ["x"], ["t"], domain="local", first=3.0),
        node("Leaky", ["t", "floor"], ["y"], domain="local", slope=2.0),
    ]
    proto = model(nodes, FEED, ["y"], {"floor": np.float32(-1)}, functions=[leaky, twice])
    assert_same(run(proto, FEED), [np.where(X < 0, np.maximum(3 * X, -1), X)])


def test_a_body_inside_a_function_sees_its_names():
    branch = graph([node("Add", ["a", "t"], ["sum"])], {}, ["sum"])
    nodes = [
        node("Constant", [], ["yes"], value=helper.make_tensor("", TensorProto.BOOL, [], [1])),
        node("Abs", ["a"], ["t"]),
        node("If", ["yes"], ["b"], then_branch=branch, else_branch=branch),
    ]
    calls = [node("F", ["x"], ["t"], domain="local"), node("F", ["t"], ["y"], domain="local")]
    check(model(calls, FEED, ["y"], functions=[function("F", nodes)]), FEED)


def calling(functions):
    call = node(functions[-1].name, ["x"], ["y"], domain="local")
    return model([call], FEED, ["y"], functions=functions)


def test_recursive_and_exploding_functions_meet_the_limits():
    with pytest.raises(runnel.Error, match="nest deeper than the limit"):
        load(calling([function("F", [node("F", ["a"], ["b"], domain="local")])]))
    doubling = [function("F0", [node("Neg", ["a"], ["b"])])]
    for level in range(30):
        calls = [node(f"F{level}", [a], [b], domain="local") for a, b in ("at", "tb")]
        doubling.append(function(f"F{level + 1}", calls))
    with pytest.raises(runnel.Error, match="more nodes than the limit"):
        load(calling(doubling))


def external(folder, location, **entries):
    """Writes a model whose weights are said to lie at `location`."""
    proto = layer()
    weights = proto.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    path = folder / "model.onnx"
    path.write_bytes(proto.SerializeToString())
    return path


def test_external_data(tmp_path, monkeypatch):
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / "é.bin").write_bytes(b"skip!" + W.tobytes() + b"rest")
    path = external(tmp_path, "weights/é.bin", offset=5, length=W.nbytes)
    assert_is_layer(runnel.load(path))
    monkeypatch.chdir(tmp_path)
    assert_is_layer(runnel.load(path.name))
    with pytest.raises(runnel.Error, match="load the model from its path"):
        runnel.load(path.read_bytes())


def test_external_data_stays_inside_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model.bin"
    outside.write_bytes(W.tobytes())
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "parent").symlink_to(tmp_path)
    for location in ("../model.bin", outside, "link", "parent/model.bin"):
        with pytest.raises(runnel.Error, match="outside the model's folder"):
            runnel.load(external(folder, location))


@pytest.mark.parametrize(
    ("location", "entries", "message"),
    [
        ("absent.bin", {}, 'cannot open external data "absent.bin"'),
        (".", {}, "not a file"),
        ("w.bin", {"offset": 1}, "truncated"),
        ("w.bin", {"offset": 2**64 - 1}, "truncated"),
        ("w.bin", {"offset": -1}, "not a number of bytes"),
        ("w.bin", {"length": 8}, "has 8 bytes"),
    ],
)
def test_bad_external_data(tmp_path, location, entries, message):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    with pytest.raises(runnel.Error, match=f'tensor "w": .*{message}'):
        runnel.load(external(tmp_path, location, **entries))


def archive(member):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as file:
        file.writestr(member, "contents")
    return buffer.getvalue()


NOT_MODELS = {
    "empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
    "PyTorch file": archive("model/data.pkl"),
    "Keras file": archive("model.weights.h5"),
    "zip archive": archive("notes.txt"),
    "pickle": pickle.dumps({}, 2),
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "NumPy array,": b"\x93NUMPY\x01\x00",
    "NumPy arrays": archive("features.npy"),
    "audio": b"RIFF\x24\x00\x00\x00WAVE",
    "gzip": b"\x1f\x8b\x08\x00",
    "safetensors": b'\x40\x00\x00\x00\x00\x00\x00\x00{"weight":{"dtype":"F32"',
    "web page": b"<!DOCTYPE html>",
    "not an ONNX model": b"just some words",
    "truncated": layer().SerializeToString()[:60],
}


@pytest.mark.parametrize("message", NOT_MODELS)
def test_other_files_are_told_apart(message):
    with pytest.raises(runnel.Error, match=message):
        runnel.load(NOT_MODELS[message])


@pytest.mark.parametrize(
    ("dims", "message"),
    [([3, 5], "holds 48 bytes"), ([-3, -4], "negative"), ([2**32, 2**32], "limit")],
)
def test_a_tensor_with_a_false_shape(dims, message):
    proto = layer()
    proto.graph.initializer[0].dims[:] = dims
    with pytest.raises(runnel.Error, match=f'tensor "w": .*{message}'):
        load(proto)


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (["qy"], 'reads "q", which nothing produces'),
        (["xp"], 'nothing produces output "y"'),
        (["py", "yp"], "cycle"),
        (["xy", "xy"], 'also produces "y"'),
    ],
)
def test_a_broken_graph(edges, message):
    with pytest.raises(runnel.Error, match=message):
        load(model([node("Neg", [a], [b]) for a, b in edges], FEED, ["y"]))


def test_everything_unsupported_is_listed_at_once():
    branch = graph([node("Det", ["c"], ["inner"])], {}, ["inner"])
    nodes = [
        node("NonZero", ["x"], ["a"]),
        node("Magic", ["a", "words"], ["b"], domain="local"),
        node("Pad", ["b"], ["c"], mode="mirror", colour=1),
        node("If", ["c"], ["d"], then_branch=branch, else_branch=branch),
        node("Cast", ["d"], ["y"], to=TensorProto.BFLOAT16),
    ]
    with pytest.raises(runnel.UnsupportedError) as raised:
        load(model(nodes, FEED, ["y"], {"words": np.array(["a"], object)}))
    for name in ("NonZero", "local.Magic", "mode=mirror", '"colour"', "Det", "bfloat16", "string"):
        assert name in str(raised.value)


def test_a_newer_opset_is_refused_only_for_operators_that_have_been_redefined():
    assert_same(run(*single("Neg", X, opset=99)), [-X])
    with pytest.raises(runnel.UnsupportedError, match="Softmax in opset 99"):
        run(*single("Softmax", X, opset=99))


def test_damaged_copies_run_or_raise():
    nodes = [
        node("Conv", ["x", "k"], ["c"], pads=[1, 1], strides=[2]),
        node("GRU", ["c", "w", "r"], ["", "h"], hidden_size=1),
        node("Reshape", ["h", "shape"], ["y"]),
    ]
    feed = {"x": normal(2, 1, 4)}
    weights = {"k": normal(2, 1, 3), "w": normal(1, 3, 2), "r": normal(1, 3, 1), "shape": ints(-1)}
    whole = model(nodes, feed, ["y"], weights).SerializeToString()
    copies = [whole[:end] for end in range(len(whole))]
    for bit in range(8 * len(whole)):
        copies.append(bytearray(whole))
        copies[-1][bit // 8] ^= 1 << bit % 8
    survivors = 0
    for copy in copies:
        with contextlib.suppress(runnel.Error):
            runnel.load(copy).run(feed)
            survivors += 1
    # A flipped weight is still a model, and a flipped operator is not.
    assert 0 < survivors < len(copies)
