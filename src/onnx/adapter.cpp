// ONNX Runtime's .onnx_adapter files, which are FlatBuffers.
#include <flatbuffers/flatbuffer_builder.h>

#include "base/file_kind.h"
#include "base/format.h"
#include "loadstone/tensor_file.h"
#include "onnx/flat_table.h"

namespace loadstone {
namespace {

using onnx::FlatTable;

constexpr const char* kAdapterIdentifier = "TORT";
constexpr int32_t kAdapterFormat = 1;

enum AdapterField { kAdapterFormatVersion, kAdapterVersion, kAdapterModelVersion, kAdapterParameters };
enum ParameterField { kParameterName, kParameterDims, kParameterType, kParameterData };

NamedTensor read_adapter_parameter(const FlatTable& table) {
  NamedTensor parameter = {std::string(table.text(kParameterName))};
  Shape shape;
  table.for_each_integer(kParameterDims, [&](int64_t size) { shape.push_back(size); });
  const std::optional<ElementType> type = element_type_from_onnx(table.number<int32_t>(kParameterType));
  const onnx::Bytes data = table.vector(kParameterData, 1);
  if (!type || type == ElementType::String || Tensor(*type, shape, {}).byte_size() != data.size())
    fail_argument("the adapter's parameter {} does not fit its type and shape.", in_quotes(parameter.name));
  // A C++ bool must be 0 or 1, whatever the file holds.
  parameter.tensor =
      Tensor::borrow(type == ElementType::Bool ? ElementType::Uint8 : *type, shape, data.data()).cast(*type);
  return parameter;
}

Adapter read_adapter_tables(onnx::Bytes file) {
  const FlatTable root = FlatTable::root_of(file);
  if (const auto version = root.number<int32_t>(kAdapterFormatVersion); version != kAdapterFormat)
    fail(ErrorCode::NotImplemented, "the adapter has format version {}, but Loadstone reads only version 1.", version);
  Adapter adapter = {root.number<int32_t>(kAdapterVersion), root.number<int32_t>(kAdapterModelVersion)};
  size_t bytes = 0;
  root.for_each_table(kAdapterParameters, [&](const FlatTable& table) {
    const NamedTensor& read = adapter.parameters.emplace_back(read_adapter_parameter(table));
    // The total size is limited, since many entries that point at one large parameter could otherwise fill all memory.
    bytes += read.name.size() + read.tensor.byte_size() + static_cast<size_t>(read.tensor.rank());
    if (bytes > file.size()) fail_argument("the adapter's parameters overlap. Export it again.");
  });
  return adapter;
}

flatbuffers::Offset<void> write_adapter_parameter(flatbuffers::FlatBufferBuilder& builder,
                                                  const NamedTensor& parameter) {
  const Tensor tensor = parameter.tensor.clone();
  const auto name = builder.CreateString(parameter.name);
  const auto dims = builder.CreateVector(tensor.shape().begin(), static_cast<size_t>(tensor.rank()));
  builder.ForceVectorAlignment(tensor.byte_size(), 1, sizeof(int64_t));
  const auto data = builder.CreateVector(tensor.data<uint8_t>(), tensor.byte_size());
  const flatbuffers::uoffset_t start = builder.StartTable();
  builder.AddOffset(flatbuffers::FieldIndexToOffset(kParameterName), name);
  builder.AddOffset(flatbuffers::FieldIndexToOffset(kParameterDims), dims);
  builder.AddElement(flatbuffers::FieldIndexToOffset(kParameterType), static_cast<int32_t>(tensor.type()));
  builder.AddOffset(flatbuffers::FieldIndexToOffset(kParameterData), data);
  return {builder.EndTable(start)};
}

}  // namespace

std::vector<NamedTensor> read_adapter(std::span<const std::byte> file) { return decode_adapter(file).parameters; }

Adapter decode_adapter(std::span<const std::byte> file) {
  if (!FlatTable::has_identifier(file, kAdapterIdentifier)) {
    const std::string_view kind = identify_file(onnx::text_of(file)).description;
    fail_argument("this is {}{}not a LoRA adapter. Give an .onnx_adapter file.", kind, kind.empty() ? "" : ", ");
  }
  try {
    return read_adapter_tables(file);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidProtobuf) throw;
    fail_argument("the adapter is cut short or damaged. Download or export it again.");
  }
}

std::string encode_adapter(const Adapter& adapter) {
  // Generous for a parameter's table, shape and padding.
  constexpr uint64_t kOverhead = 1024;
  uint64_t bytes = kOverhead;
  for (const auto& [name, tensor] : adapter.parameters) {
    if (tensor.type() == ElementType::String)
      fail_argument("parameter {} holds strings, which an adapter cannot.", in_quotes(name));
    bytes += kOverhead + name.size() + tensor.byte_size();
  }
  if (bytes >= FLATBUFFERS_MAX_BUFFER_SIZE) fail_argument("the adapter would pass its format's limit of 2 GB.");

  flatbuffers::FlatBufferBuilder builder(static_cast<size_t>(bytes));
  std::vector<flatbuffers::Offset<void>> tables;
  tables.reserve(adapter.parameters.size());
  for (const NamedTensor& parameter : adapter.parameters) tables.push_back(write_adapter_parameter(builder, parameter));
  const auto parameters = builder.CreateVector(tables);
  const flatbuffers::uoffset_t start = builder.StartTable();
  builder.AddElement(flatbuffers::FieldIndexToOffset(kAdapterFormatVersion), kAdapterFormat);
  builder.AddElement(flatbuffers::FieldIndexToOffset(kAdapterVersion), adapter.version);
  builder.AddElement(flatbuffers::FieldIndexToOffset(kAdapterModelVersion), adapter.model_version);
  builder.AddOffset(flatbuffers::FieldIndexToOffset(kAdapterParameters), parameters);
  builder.Finish(flatbuffers::Offset<void>(builder.EndTable(start)), kAdapterIdentifier);
  return {reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize()};
}

}  // namespace loadstone
