"""ONNX files as policies: play them, and write them."""
