#include "onnx/tensor_proto.h"

#include <cstring>
#include <optional>

#include "base/bit_packing.h"
#include "base/copy.h"
#include "base/limits.h"
#include "base/sparse.h"
#include "base/type_set.h"

namespace loadstone::onnx {
namespace {

struct TensorFields {
  std::string name;
  int64_t type_number = 0;
  Shape shape;
  std::vector<Bytes> raw_parts;  // raw_data, or floats or doubles, whose encoding is the same.
  std::vector<int64_t> integers;
  std::vector<std::string> strings;
  bool external = false;
  std::map<std::string, std::string> external_entries;
};

TensorFields read_tensor_fields(Bytes message) {
  TensorFields fields;
  for_each_field(message, [&](const Field& field) {
    switch (field.number()) {
      case kTensorDims: field.for_each_integer([&](int64_t size) { fields.shape.push_back(size); }); break;
      case kTensorDataType: fields.type_number = field.integer(); break;
      case kTensorName: fields.name = field.text(); break;
      case kTensorRawData: fields.raw_parts.assign(1, field.bytes()); break;
      case kTensorFloats: fields.raw_parts.push_back(field.fixed_values(WireType::Fixed32)); break;
      case kTensorDoubles: fields.raw_parts.push_back(field.fixed_values(WireType::Fixed64)); break;
      case kTensorInt32s:
      case kTensorInt64s:
      case kTensorUint64s: field.for_each_integer([&](int64_t value) { fields.integers.push_back(value); }); break;
      case kTensorStrings: fields.strings.emplace_back(field.text()); break;
      case kTensorExternalData: fields.external_entries.insert(read_entry(field.bytes())); break;
      case kTensorDataLocation: fields.external = field.integer() == 1; break;
      default: break;
    }
  });
  return fields;
}

void require_count(size_t found, size_t needed, std::string_view unit, const Tensor& layout) {
  if (found != needed) fail_graph("it holds {} {}, but {} needs {}.", found, unit, layout, needed);
}

// Each integer holds one element, or one byte of packed 4-bit or 2-bit elements.
Tensor tensor_from_integers(const std::vector<int64_t>& integers, const Tensor& layout) {
  const int bits = bits_of(layout.type());
  const size_t width = std::clamp<size_t>(static_cast<size_t>(bits / 8), 1, sizeof(int64_t));
  require_count(integers.size(), bits == 6 ? static_cast<size_t>(layout.size()) : layout.byte_size() / width, "values",
                layout);
  Tensor tensor(layout.type(), layout.shape());
  if (bits == 6) {
    const std::vector<uint8_t> codes(integers.begin(), integers.end());
    pack_bits(bits, codes.data(), tensor.data(), tensor.size());
  } else {
    for (size_t i = 0; i < integers.size(); ++i) std::memcpy(tensor.data() + i * width, &integers[i], width);
  }
  return tensor;
}

ConstantHandle constant_from_fields(const TensorFields& fields, Source& source) {
  const std::optional<ElementType> type = element_type_from_onnx(fields.type_number);
  if (!type) fail_graph("its element type is number {}, which the ONNX standard does not define.", fields.type_number);
  const Tensor layout(*type, fields.shape, Storage{});
  if (*type == ElementType::String) {
    require_count(fields.strings.size(), static_cast<size_t>(layout.size()), "strings", layout);
    return make_constant(Tensor::of(fields.shape, fields.strings));
  }
  if (fields.external) {
    const platform::FileBytes part = source.external.find(fields.external_entries, layout.byte_size());
    const auto constant = std::make_shared<Constant>(*type, fields.shape, part);
    constant->origin = source.external.location_of(fields.external_entries, layout.byte_size());
    return constant;
  }
  if (!fields.integers.empty()) return make_constant(tensor_from_integers(fields.integers, layout));

  size_t bytes = 0;
  for (const Bytes part : fields.raw_parts) bytes += part.size();
  require_count(bytes, layout.byte_size(), "bytes", layout);
  if (fields.raw_parts.size() == 1) {
    return std::make_shared<Constant>(*type, fields.shape,
                                      platform::FileBytes{fields.raw_parts[0], source.file.owner, source.file.mapped});
  }
  Tensor joined(*type, fields.shape);
  std::byte* next = joined.data();
  for (const Bytes part : fields.raw_parts) next = std::ranges::copy(part, next).out;
  return make_constant(std::move(joined));
}

// A C++ bool must be 0 or 1, whatever the file holds.
ConstantHandle with_valid_booleans(ConstantHandle constant) {
  if (constant->type() != ElementType::Bool) return constant;
  return make_constant(
      Tensor::borrow(ElementType::Uint8, constant->shape(), constant->bytes()).cast(ElementType::Bool));
}

// `indices` has a flat position, or a row of coordinates, for each value.
Tensor scatter_values(const Tensor& values, const Tensor& indices, const Shape& shape) {
  Tensor dense(values.type(), shape);
  try {
    const Value sparse = SparseTensor{SparseTensor::Format::Coo, shape,
                                      Tensor(values.type(), {values.size()}, values.storage()), indices};
    fill_with_zeros(dense);
    const auto width = static_cast<int64_t>(size_of(values.type()));
    for_each_entry(sparse.sparse(), [&](int64_t entry, int64_t position) {
      copy_elements(values.type(), values.data() + entry * width, dense.data() + position * width, 1);
    });
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    fail_graph("{}", error.what());
  }
  return dense;
}

ConstantHandle replacement_for(const TensorFields& fields, const Tensor& given) {
  if (static_cast<int64_t>(given.type()) != fields.type_number || given.shape() != fields.shape) {
    fail_graph("it is {}{}, but the tensor given in its place is {}. Give one of the same type and shape.",
               element_type_from_onnx(fields.type_number).value_or(ElementType::Undefined), fields.shape, given);
  }
  if (given.storage().device != nullptr || given.type() == ElementType::String) return make_constant(given.clone());
  return std::make_shared<Constant>(given.type(), given.shape(),
                                    platform::FileBytes{{given.data(), given.byte_size()}, given.storage().owner});
}

NamedConstant named_constant(const TensorFields& fields, Source& source, const Tensor* replacement) {
  try {
    return {fields.name, with_valid_booleans(replacement != nullptr ? replacement_for(fields, *replacement)
                                                                    : constant_from_fields(fields, source))};
  } catch (const Error& error) {
    throw error.within("tensor " + in_quotes(fields.name));
  }
}

}  // namespace

NamedConstant read_tensor(Bytes message, Source& source) {
  return named_constant(read_tensor_fields(message), source, nullptr);
}

NamedConstant read_initializer(Bytes message, Source& source) {
  const TensorFields fields = read_tensor_fields(message);
  const auto found = source.replacements.find(fields.name);
  if (found == source.replacements.end()) return named_constant(fields, source, nullptr);
  source.replaced.insert(fields.name);
  return named_constant(fields, source, &found->second.tensor);
}

NamedConstant read_sparse_tensor(Bytes message, Source& source) {
  NamedConstant values;
  NamedConstant indices;
  Shape shape;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) values = read_tensor(field.bytes(), source);
    if (field.number() == 2) indices = read_tensor(field.bytes(), source);
    if (field.number() == 3) field.for_each_integer([&](int64_t size) { shape.push_back(size); });
  });
  if (!values.constant || !indices.constant) fail_graph("a sparse tensor lacks its values or its indices.");
  // ONNX Runtime writes the narrowest integers that hold the positions.
  if (kIntegers.has(indices.constant->type()))
    indices.constant = make_constant(indices.constant->tensor().cast(ElementType::Int64));
  source.sparse_bytes += Tensor(values.constant->type(), shape, {}).byte_size();
  if (source.sparse_bytes > limits::kSparseBytes) {
    fail_graph("its sparse tensors take more than the limit of {} as dense ones. Save them as external data.",
               describe_bytes(limits::kSparseBytes));
  }
  return {values.name, make_constant(scatter_values(values.constant->tensor(), indices.constant->tensor(), shape))};
}

std::string write_tensor_header(std::string_view name, ElementType type, const Shape& shape) {
  std::string message;
  for (const int64_t size : shape) write_integer_field(message, kTensorDims, size);
  write_integer_field(message, kTensorDataType, static_cast<int64_t>(type));
  write_bytes_field(message, kTensorName, name);
  return message;
}

std::string write_external_tensor(std::string_view name, ElementType type, const Shape& shape,
                                  std::string_view location, uint64_t offset, uint64_t length) {
  std::string message = write_tensor_header(name, type, shape);
  write_bytes_field(message, kTensorExternalData, write_entry("location", location));
  write_bytes_field(message, kTensorExternalData, write_entry("offset", std::to_string(offset)));
  write_bytes_field(message, kTensorExternalData, write_entry("length", std::to_string(length)));
  write_integer_field(message, kTensorDataLocation, 1);
  return message;
}

std::string write_tensor(std::string_view name, const Tensor& tensor) {
  std::string message = write_tensor_header(name, tensor.type(), tensor.shape());
  if (tensor.type() == ElementType::String) {
    for (const std::string& text : tensor.elements<std::string>()) write_bytes_field(message, kTensorStrings, text);
  } else {
    write_bytes_field(message, kTensorRawData, {tensor.data<char>(), tensor.byte_size()});
  }
  return message;
}

std::string write_entry(std::string_view key, std::string_view value) {
  std::string entry;
  write_bytes_field(entry, 1, key);
  write_bytes_field(entry, 2, value);
  return entry;
}

std::string write_tensor_in_memory(std::string_view name, ElementType type, const Shape& shape,
                                   platform::FileBytes elements, ExternalData& external) {
  const size_t size = elements.bytes.size();
  return write_external_tensor(name, type, shape, external.supply_unnamed(std::move(elements)), 0, size);
}

std::pair<std::string, std::string> read_entry(Bytes message) {
  std::pair<std::string, std::string> entry;
  for_each_field(message, [&](const Field& field) {
    if (field.number() == 1) entry.first = field.text();
    if (field.number() == 2) entry.second = field.text();
  });
  return entry;
}

}  // namespace loadstone::onnx
