"""Checks Runnel's values on folders of cases, then times it beside ONNX Runtime or LiteRT."""
