from loadstone._as_onnxruntime import refuse_import

refuse_import("onnxruntime.quantization")
