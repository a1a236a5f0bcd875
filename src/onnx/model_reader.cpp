#include "onnx/model_reader.h"

#include "base/format.h"
#include "onnx/foreign_formats.h"
#include "onnx/graph_proto.h"

namespace loadstone::onnx {
namespace {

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

Model parse_model(Source& source) {
  Model model = {.file_bytes = source.file.bytes.size()};
  ModelMetadata& metadata = model.metadata;
  std::optional<Bytes> graph;
  Functions functions;
  for_each_field(source.file.bytes, [&](const Field& field) {
    switch (field.number()) {
      case kModelIrVersion: metadata.ir_version = field.integer(); break;
      case kModelProducerName: metadata.producer_name = field.text(); break;
      case kModelProducerVersion: metadata.producer_version = field.text(); break;
      case kModelDomain: metadata.domain = field.text(); break;
      case kModelVersion: metadata.version = field.integer(); break;
      case kModelDescription: metadata.description = field.text(); break;
      case kModelGraph: graph = field.bytes(); break;
      case kModelOpset: read_opset(field.bytes(), metadata.opsets); break;
      case kModelFunction: functions.add(field.bytes(), source); break;
      case kModelProperty: metadata.properties.insert(read_entry(field.bytes())); break;
      default: break;
    }
  });
  if (!graph) fail(ErrorCode::InvalidProtobuf, "it is cut short, or has no graph");
  // Opsets came with IR version 3.
  if (metadata.ir_version < 3) metadata.opsets.emplace("ai.onnx", 1);
  if (metadata.opsets.empty()) fail(ErrorCode::InvalidProtobuf, "it is cut short, or names no opset");
  model.graph = read_graph(*graph, source, functions, metadata);
  return model;
}

Model read_source(Source source) {
  try {
    return parse_model(source);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidProtobuf) throw;
    if (const auto explanation = explain_foreign_format(source.file.bytes)) fail(error.code(), "{}", *explanation);
    // Every writer puts the IR version first.
    if (source.file.bytes[0] != std::byte{kModelIrVersion << 3}) {
      fail(error.code(), "this is not an ONNX model. Name the .onnx file, or export the model to ONNX.");
    }
    fail(error.code(), "this is not a whole ONNX model: {}. Download or export it again.", error.what());
  }
}

}  // namespace

Model read_model(const std::filesystem::path& path) {
  return read_source({platform::open_file(path), ExternalData::beside(path)});
}

Model read_model(Bytes bytes) { return read_source({{.bytes = bytes}, {}}); }

}  // namespace loadstone::onnx
