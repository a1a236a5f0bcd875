"""Of ONNX Runtime's tools for transformers, Loadstone has only io_binding_helper.TypeHelper, which optimum needs."""
