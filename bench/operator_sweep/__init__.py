"""Single operators beside ONNX Runtime. docs/performance.md describes the method."""
