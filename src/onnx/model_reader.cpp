#include "onnx/model_reader.h"

#include "base/format.h"
#include "base/utf8.h"
#include "onnx/additions.h"
#include "onnx/fields.h"
#include "onnx/foreign_formats.h"
#include "onnx/graph_extent.h"
#include "onnx/graph_proto.h"
#include "onnx/ort_format.h"
#include "onnx/type_proto.h"

namespace loadstone::onnx {
namespace {

Model parse_model(Source& source, bool reads_graph) {
  Model model = {.file_bytes = source.ort_file_bytes > 0 ? source.ort_file_bytes : source.file.bytes.size()};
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
      case kModelFunction: functions.add(field.bytes()); break;
      case kModelProperty: metadata.properties.insert(read_entry(field.bytes())); break;
      default: break;
    }
  });
  if (!graph) fail(ErrorCode::InvalidProtobuf, "it is cut short, or has no graph");
  // Opsets came with IR version 3.
  if (metadata.ir_version < 3) metadata.opsets.emplace(kDefaultDomain, 1);
  if (metadata.opsets.empty()) fail(ErrorCode::InvalidProtobuf, "it is cut short, or names no opset");
  for_each_field(*graph, [&](const Field& field) {
    if (field.number() == kGraphName) metadata.graph_name = field.text();
    if (field.number() == kGraphDescription) metadata.graph_description = field.text();
  });
  if (!reads_graph) return model;
  check_extent(*graph, functions, source.file.bytes.size());
  model.graph = read_graph(*graph, source, functions, metadata);
  metadata.external_files = source.external.opened();
  return model;
}

Model parse_or_explain(Source& source, bool reads_graph = true) {
  try {
    return parse_model(source, reads_graph);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidProtobuf) throw;
    if (const auto explanation = explain_as_no_model(source.file.bytes)) fail(error.code(), "{}", *explanation);
    // Every writer puts the IR version first.
    if (source.file.bytes[0] != std::byte{kModelIrVersion << 3}) {
      fail(error.code(), "this is not an ONNX model. Name the .onnx file, or export the model to ONNX.");
    }
    fail(error.code(), "this is not a whole ONNX model: {}. Download or export it again.", error.what());
  }
}

void fix_dimensions(std::vector<Port>& ports, const ModelOverrides& overrides) {
  const auto fix = [](const Port& port, Dimension& dimension, int64_t size) {
    if (size < 0 || (dimension.is_fixed() && dimension.size != size))
      fail_graph("an axis of {}, which is {}, cannot be given the size {}.", in_quotes(port.info.name), port.info.type,
                 size);
    dimension = {size, "", dimension.denotation};
  };
  for (Port& port : ports) {
    if (!port.info.type.shape) continue;
    for (Dimension& dimension : *port.info.type.shape) {
      for (const int64_t size : overridden_sizes(dimension, overrides)) fix(port, dimension, size);
    }
  }
}

Source with_overrides(Source source, const ModelOverrides& overrides) {
  source.replacements = overrides.initializers;
  for (const auto& [location, bytes] : overrides.external_files) source.external.supply(location, {.bytes = bytes});
  translate_ort_format(source);
  for (const GraphAddition& addition : overrides.additions) apply_addition(addition, source);
  return source;
}

void add_inner_outputs(Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) return;
  std::unordered_map<std::string_view, Variable*> inner;
  for (const Node& node : graph.nodes) {
    for (Variable* output : node.outputs) {
      if (output != nullptr) inner.try_emplace(output->name, output);
    }
  }
  for (const Port& output : graph.outputs) inner[output.variable->name] = nullptr;
  for (const std::string& name : names) {
    const auto found = inner.find(name);
    // A run that asks for it says that there is no such output.
    if (found == inner.end()) continue;
    if (Variable* value = std::exchange(found->second, nullptr)) graph.add_output({name}, value);
  }
}

}  // namespace

Model read_model(Source& source, const ModelOverrides& overrides) {
  Model model = parse_or_explain(source);
  for (const auto& [name, initializer] : overrides.initializers) {
    if (initializer.required && !source.replaced.contains(name))
      fail_graph("a tensor is given for the initializer {}, but the model has none of that name.", in_quotes(name));
  }
  fix_dimensions(model.graph->inputs, overrides);
  fix_dimensions(model.graph->outputs, overrides);
  for (const Port& input : model.graph->inputs) {
    if (input.variable->declared) input.variable->declared = std::make_shared<const ValueType>(input.info.type);
  }
  add_inner_outputs(*model.graph, overrides.inner_outputs);
  return model;
}

ModelMetadata read_metadata(Source source) { return parse_or_explain(source, false).metadata; }

Source open_source(const std::filesystem::path& path, const ModelOverrides& overrides) {
  return with_overrides({platform::open_file(path), ExternalData::beside(path, overrides.external_folder)}, overrides);
}

Source open_source(Bytes bytes, const ModelOverrides& overrides) {
  const std::filesystem::path& folder = overrides.external_folder;
  return with_overrides({{.bytes = bytes}, folder.empty() ? ExternalData() : ExternalData(folder, folder)}, overrides);
}

std::vector<int64_t> overridden_sizes(const Dimension& dimension, const ModelOverrides& overrides) {
  std::vector<int64_t> sizes;
  const auto named = overrides.named_dimensions.find(dimension.name);
  if (named != overrides.named_dimensions.end() && !dimension.name.empty()) sizes.push_back(named->second);
  for (const auto& [denotation, size] : overrides.denoted_dimensions) {
    if (!denotation.empty() && lower_case(denotation) == lower_case(dimension.denotation)) sizes.push_back(size);
  }
  return sizes;
}

Model read_model(const std::filesystem::path& path, const ModelOverrides& overrides) {
  Source source = open_source(path, overrides);
  return read_model(source, overrides);
}

Model read_model(Bytes bytes, const ModelOverrides& overrides) {
  Source source = open_source(bytes, overrides);
  return read_model(source, overrides);
}

}  // namespace loadstone::onnx
