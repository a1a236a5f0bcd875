// ONNX Runtime's .onnx_adapter files, which are FlatBuffers.
#include <cstring>

#include "base/file_kind.h"
#include "base/format.h"
#include "loadstone/tensor_file.h"
#include "onnx/wire.h"

namespace loadstone {
namespace {

using onnx::Bytes;

enum AdapterSlot { kAdapterFormatVersion = 0, kAdapterParameters = 3 };
enum ParameterSlot { kParameterName, kParameterDims, kParameterType, kParameterData };

class FlatBuffer {
 public:
  explicit FlatBuffer(Bytes file) : file_(file) {}

  Bytes part(int64_t at, int64_t size) const {
    if (at < 0 || at > std::ssize(file_) || size > std::ssize(file_) - at)
      fail_argument("the adapter is cut short or damaged. Download or export it again.");
    return file_.subspan(static_cast<size_t>(at), static_cast<size_t>(size));
  }

  template <class T>
  T number(int64_t at) const {
    T value;
    std::memcpy(&value, part(at, sizeof(T)).data(), sizeof(T));
    return value;
  }

  int64_t follow(int64_t at) const { return at + number<uint32_t>(at); }

  int32_t integer(int64_t table, int slot) const {
    const int64_t at = field(table, slot);
    return at != 0 ? number<int32_t>(at) : 0;
  }

  Bytes vector(int64_t table, int slot, int64_t item_size) const {
    const int64_t at = field(table, slot);
    return at != 0 ? part(follow(at) + 4, number<uint32_t>(follow(at)) * item_size) : Bytes();
  }

 private:
  // Returns 0 if the table does not have the field.
  int64_t field(int64_t table, int slot) const {
    const int64_t layout = table - number<int32_t>(table);
    const int entry = 4 + 2 * slot;
    const int offset = entry + 2 <= number<uint16_t>(layout) ? number<uint16_t>(layout + entry) : 0;
    return offset != 0 ? table + offset : 0;
  }

  Bytes file_;
};

NamedTensor read_adapter_parameter(const FlatBuffer& buffer, int64_t table) {
  const Bytes name = buffer.vector(table, kParameterName, 1);
  NamedTensor parameter = {std::string(reinterpret_cast<const char*>(name.data()), name.size())};
  const Bytes dims = buffer.vector(table, kParameterDims, sizeof(int64_t));
  Shape shape;
  for (int64_t at = 0; at < std::ssize(dims); at += sizeof(int64_t))
    shape.push_back(FlatBuffer(dims).number<int64_t>(at));
  const std::optional<ElementType> type = element_type_from_onnx(buffer.integer(table, kParameterType));
  const Bytes data = buffer.vector(table, kParameterData, 1);
  if (!type || type == ElementType::String || Tensor(*type, shape, {}).byte_size() != data.size())
    fail_argument("the adapter's parameter {} does not fit its type and shape.", in_quotes(parameter.name));
  // A C++ bool must be 0 or 1, whatever the file holds.
  parameter.tensor =
      Tensor::borrow(type == ElementType::Bool ? ElementType::Uint8 : *type, shape, data.data()).cast(*type);
  return parameter;
}

}  // namespace

std::vector<NamedTensor> read_adapter(std::span<const std::byte> file) {
  if (file.size() < 8 || std::memcmp(file.data() + 4, "TORT", 4) != 0) {
    const std::string_view kind = identify_file(onnx::text_of(file)).description;
    fail_argument("this is {}{}not a LoRA adapter. Give an .onnx_adapter file.", kind, kind.empty() ? "" : ", ");
  }
  const FlatBuffer buffer(file);
  const int64_t root = buffer.follow(0);
  if (const int32_t version = buffer.integer(root, kAdapterFormatVersion); version != 1)
    fail(ErrorCode::NotImplemented, "the adapter has format version {}, but Loadstone reads only version 1.", version);

  std::vector<NamedTensor> parameters;
  size_t bytes = 0;
  const Bytes tables = buffer.vector(root, kAdapterParameters, 4);
  for (int64_t at = 0; at < std::ssize(tables); at += 4) {
    const NamedTensor& read =
        parameters.emplace_back(read_adapter_parameter(buffer, buffer.follow(tables.data() - file.data() + at)));
    // The total size is limited, since many entries that point at one large parameter could otherwise fill all memory.
    bytes += read.name.size() + read.tensor.byte_size() + static_cast<size_t>(read.tensor.rank());
    if (bytes > file.size()) fail_argument("the adapter's parameters overlap. Export it again.");
  }
  return parameters;
}

}  // namespace loadstone
