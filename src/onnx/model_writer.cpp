#include "onnx/model_writer.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "onnx/model_reader.h"

namespace loadstone::onnx {

enum class ModelWriter::Message {
  Model,
  MainGraph,
  Graph,
  Function,
  Node,
  Attribute,
  SparseTensor,
  Tensor,
  Initializer,
  Port,
  Type,
  TensorType,
  Shape,
  Dimension,
};

namespace {

using Message = ModelWriter::Message;

// The fields of onnx.proto that lead to a tensor, or to an axis of the model's inputs and outputs.
struct Nesting {
  Message outer;
  uint32_t field;
  Message inner;
};

constexpr auto kNestings = std::to_array<Nesting>({
    {Message::Model, 7, Message::MainGraph},
    {Message::Model, 25, Message::Function},
    {Message::MainGraph, 1, Message::Node},
    {Message::MainGraph, 5, Message::Initializer},
    {Message::MainGraph, 11, Message::Port},
    {Message::MainGraph, 12, Message::Port},
    {Message::MainGraph, 15, Message::SparseTensor},
    {Message::Graph, 1, Message::Node},
    {Message::Graph, 5, Message::Initializer},
    {Message::Graph, 15, Message::SparseTensor},
    {Message::Function, 7, Message::Node},
    {Message::Function, 11, Message::Attribute},
    {Message::Node, 5, Message::Attribute},
    {Message::Attribute, 5, Message::Tensor},
    {Message::Attribute, 6, Message::Graph},
    {Message::Attribute, 22, Message::SparseTensor},
    {Message::SparseTensor, 1, Message::Tensor},
    {Message::SparseTensor, 2, Message::Tensor},
    {Message::Port, 2, Message::Type},
    {Message::Type, 1, Message::TensorType},
    {Message::TensorType, 2, Message::Shape},
    {Message::Shape, 1, Message::Dimension},
});

// This allows three nested messages for each graph that the reader allows. The writer needs its own limit, because the
// reader does not check functions that nothing calls.
constexpr int kDeepestMessage = 256;

Pieces one_piece(std::string_view bytes) { return {{bytes}, bytes.size()}; }

}  // namespace

void Pieces::append(std::string_view bytes) {
  size += bytes.size();
  views.push_back(bytes);
}

ModelWriter::ModelWriter(Source& source, const ModelOverrides& overrides, SaveOptions options)
    : source_(source),
      overrides_(overrides),
      options_(std::move(options)),
      model_(rewrite(Message::Model, source.file.bytes, 0)) {}

Pieces ModelWriter::rewrite(Message kind, Bytes message, int depth) {
  if (depth > kDeepestMessage) fail_graph("its graphs are nested too deeply to be saved.");
  if (kind == Message::Dimension) return rewrite_dimension(message);
  if (kind == Message::Tensor || kind == Message::Initializer)
    return rewrite_tensor(message, kind == Message::Initializer);
  Pieces pieces;
  for_each_field(message, [&](const Field& field) {
    const auto nesting = std::ranges::find_if(
        kNestings, [&](const Nesting& known) { return known.outer == kind && known.field == field.number(); });
    if (nesting == kNestings.end()) return pieces.append(text_of(field.encoded()));
    const Pieces inner = rewrite(nesting->inner, field.bytes(), depth + 1);
    std::string prefix;
    write_bytes_prefix(prefix, field.number(), inner.size);
    pieces.append(keep(std::move(prefix)));
    for (const std::string_view view : inner.views) pieces.append(view);
  });
  return pieces;
}

Pieces ModelWriter::rewrite_tensor(Bytes message, bool is_initializer) {
  const bool may_move_out = is_initializer && !options_.data_file.empty();
  const bool is_placed = is_initializer && options_.place_weight;
  bool changes = is_placed || (may_move_out && message.size() >= options_.least_external_bytes);
  for_each_field(message, [&](const Field& field) {
    if (field.number() == kTensorDataLocation && field.integer() == 1) changes = true;
    if (field.number() == kTensorName && is_initializer && source_.replacements.contains(std::string(field.text())))
      changes = true;
  });
  if (!changes) return one_piece(text_of(message));

  const auto [name, weight] = is_initializer ? read_initializer(message, source_) : read_tensor(message, source_);
  if (weight->type() == ElementType::String) return one_piece(keep(write_tensor(name, weight->tensor())));
  weights_.push_back(weight);
  if (const auto place = is_placed ? options_.place_weight(name, weight->tensor()) : std::nullopt) {
    return one_piece(
        keep(write_external_tensor(name, weight->type(), weight->shape(), place->file, place->offset, place->bytes)));
  }
  const std::string_view elements(static_cast<const char*>(weight->bytes()), weight->byte_size());
  if (options_.data_file.empty() || elements.size() < std::max<size_t>(options_.least_external_bytes, 1)) {
    std::string header = write_tensor_header(name, weight->type(), weight->shape());
    write_bytes_prefix(header, kTensorRawData, elements.size());
    Pieces pieces = one_piece(keep(std::move(header)));
    pieces.append(elements);
    return pieces;
  }
  // Other runtimes map the file, and need the elements aligned.
  const uint64_t alignment =
      std::max<uint64_t>(64, elements.size() >= options_.least_aligned_bytes ? options_.alignment : 0);
  data_.append(keep(std::string(static_cast<size_t>((alignment - data_.size % alignment) % alignment), '\0')));
  const uint64_t offset = data_.size;
  data_.append(elements);
  return one_piece(
      keep(write_external_tensor(name, weight->type(), weight->shape(), options_.data_file, offset, elements.size())));
}

Pieces ModelWriter::rewrite_dimension(Bytes message) {
  enum DimensionField : uint32_t { kSize = 1, kName = 2, kDenotation = 3 };
  Dimension dimension;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == kName) dimension.name = field.text();
    if (field.number() == kDenotation) dimension.denotation = field.text();
  });
  const std::vector<int64_t> sizes = overridden_sizes(dimension, overrides_);
  if (sizes.empty()) return one_piece(text_of(message));
  std::string fixed;
  write_integer_field(fixed, kSize, sizes[0]);
  if (!dimension.denotation.empty()) write_bytes_field(fixed, kDenotation, dimension.denotation);
  return one_piece(keep(std::move(fixed)));
}

}  // namespace loadstone::onnx
