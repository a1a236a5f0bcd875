// The numbers of onnx.proto's fields, for the messages that are both read and written.
#pragma once

#include <cstdint>

namespace loadstone::onnx {

enum ModelField : uint32_t {
  kModelIrVersion = 1,
  kModelProducerName = 2,
  kModelProducerVersion = 3,
  kModelDomain = 4,
  kModelVersion = 5,
  kModelDescription = 6,
  kModelGraph = 7,
  kModelOpset = 8,
  kModelProperty = 14,
  kModelFunction = 25,
};

enum GraphField : uint32_t {
  kGraphNode = 1,
  kGraphName = 2,
  kGraphInitializer = 5,
  kGraphDescription = 10,
  kGraphInput = 11,
  kGraphOutput = 12,
  kGraphValueInfo = 13,
  kGraphSparseInitializer = 15,
};

enum NodeField : uint32_t {
  kNodeInput = 1,
  kNodeOutput = 2,
  kNodeName = 3,
  kNodeOpType = 4,
  kNodeAttribute = 5,
  kNodeDomain = 7,
  kNodeOverload = 8,
};

enum AttributeField : uint32_t {
  kAttributeName = 1,
  kAttributeFloat = 2,
  kAttributeInteger = 3,
  kAttributeString = 4,
  kAttributeTensor = 5,
  kAttributeGraph = 6,
  kAttributeFloats = 7,
  kAttributeIntegers = 8,
  kAttributeStrings = 9,
  kAttributeTypeProto = 14,
  kAttributeKind = 20,
  kAttributeReference = 21,
  kAttributeSparseTensor = 22,
};

// AttributeProto.AttributeType.
enum class AttributeKind : int32_t { Float = 1, Integer, String, Tensor, Graph, Floats, Integers, Strings, Type = 13 };

}  // namespace loadstone::onnx
