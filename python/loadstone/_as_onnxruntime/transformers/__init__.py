"""Where ONNX Runtime's tools for transformers are not installed, there is only io_binding_helper.TypeHelper."""
