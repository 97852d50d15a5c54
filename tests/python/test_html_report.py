"""`runnel inspect --html`."""

import itertools
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np

import sample_files
from graphs import Graph, identity


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


def test_it_has_a_timed_row_for_each_layer_and_loads_nothing(cli):
    model = cli.file("gru.onnx", sample_files.classifier())
    layers = cli.json("inspect", model, "--html", "le rapport é.html")["layers"]
    page = Page("le rapport é.html")
    rows = [attributes["id"] for tag, attributes in page.elements if "id" in attributes]
    assert rows == [f"layer-{index}" for index in range(len(layers))]
    assert {f"{layer['macs']:,}" for layer in layers if layer["macs"]} <= set(page.texts)
    assert sum(bool(re.fullmatch(r"\d+\.\d{3}", text)) for text in page.texts) == len(layers)
    for tag, attributes in page.elements:
        assert tag not in ("script", "link", "img")
        assert attributes.get("href", "#").startswith("#")


def test_the_map_shows_tensors_apart_while_they_are_alive(cli):
    graph = Graph()
    values = [graph.input("x", graph.random(8, 64))]
    for _ in range(4):
        values.append(graph.node("MatMul", values[-1], graph.random(64, 64)))
    y = graph.node("MatMul", values[1], graph.node("Transpose", values[-1]))
    cli("inspect", cli.file("model.onnx", graph.model(y)), "--html", "page.html")
    boxes = [
        [float(box[name]) for name in ("x", "width", "y", "height")]
        for tag, box in Page("page.html").elements
        if tag == "rect" and "hsl" in box["style"]
    ]
    assert len(boxes) >= 4
    # The first result is kept to the end, and the others for two layers.
    assert boxes[0][1] > 2 * boxes[1][1]
    for first, second in itertools.combinations(boxes, 2):
        overlaps = [
            min(first[at] + first[at + 1], second[at] + second[at + 1]) - max(first[at], second[at])
            for at in (0, 2)
        ]
        assert min(overlaps) < 0.1


def test_names_stay_text(cli):
    name = "</title></td><script>alert('é')</script>&amp;\"\x1b"
    graph = Graph()
    x = graph.input(name, graph.random(2, 3), [name, 3])
    y = graph.node("Softmax", graph.node("Tanh", x))
    graph.proto.node[0].name = name
    cli("inspect", cli.file("<b>.onnx", graph.model(y, **{name: name})), "--html", "page.html")
    page = Page("page.html")
    assert not {"script", "b"} & {tag for tag, _ in page.elements}
    assert sum(text.startswith(name[:-1]) for text in page.texts) >= 4


def test_a_model_that_cannot_be_timed_or_has_no_layers(cli):
    graph = Graph()
    index = graph.node("Add", graph.input("x", np.zeros(1, np.int64)), np.array([5]))
    model = cli.file("lookup.onnx", graph.model(graph.node("Gather", graph.random(3), index)))
    cli("inspect", model, "--html", "page.html")
    assert any("it was not timed" in text for text in Page("page.html").texts)
    cli("inspect", cli.file("empty.onnx", identity(np.zeros(0, np.float32))), "--html", "page.html")
    assert "Inputs and outputs" in Page("page.html").texts
