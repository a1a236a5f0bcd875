#include "ort_api/types.h"

#include "ort_api/arguments.h"
#include "ort_api/table.h"

namespace loadstone::ort_api {
namespace {

using Kind = ValueType::Kind;

constexpr int32_t kFirstRenumbered = 24;
constexpr std::array kRenumbered = {ElementType::Uint2, ElementType::Int2, ElementType::Float8E8M0};

const ValueType* if_of_kind(const ValueType& type, Kind kind) { return type.kind == kind ? &type : nullptr; }

std::unique_ptr<ValueType> inner_type(const ValueType& type) {
  return std::make_unique<ValueType>(type.inner ? *type.inner : ValueType());
}

std::span<const Dimension> dimensions_of(const ValueType& type) {
  return type.shape ? std::span(*type.shape) : std::span<const Dimension>();
}

// As in ORT, a buffer that is shorter than the rank receives the first axes.
template <class T, class Read>
void copy_dimensions(const ValueType& type, T* buffer, size_t room, Read read) {
  const std::span<const Dimension> dimensions = dimensions_of(type);
  const std::span<T> target = array_of(buffer, std::min(room, dimensions.size()), "dimensions");
  std::ranges::transform(dimensions.first(target.size()), target.begin(), read);
}

void add_tensor_type_functions(Table& table) {
  table.add<Slot::CreateTensorTypeAndShapeInfo>([] { return std::make_unique<ValueType>(ValueType{Kind::Tensor}); });
  table.release<Slot::ReleaseTensorTypeAndShapeInfo, ValueType>();
  table.add<Slot::SetTensorElementType>(
      [](ValueType& type, int32_t element) { type.element = element_type_from_client(element); });
  table.add<Slot::SetDimensions>([](ValueType& type, const int64_t* sizes, size_t rank) {
    array_of(sizes, rank, "dimensions");
    (type.shape ? *type.shape : type.shape.emplace()).resize(rank);
    for (size_t axis = 0; axis < rank; ++axis) (*type.shape)[axis].size = sizes[axis];
  });
  table.add<Slot::SetSymbolicDimensions>([](ValueType& type, const char* const* names, size_t count) {
    pointers_of(names, count, "names");
    std::vector<Dimension>& shape = type.shape ? *type.shape : type.shape.emplace();
    shape.resize(std::max(shape.size(), count));
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis].name = axis < count ? names[axis] : "";
  });
  table.add<Slot::GetTensorElementType>([](const ValueType& type) { return element_type_for_client(type.element); });
  table.add<Slot::TensorTypeAndShape_HasShape>([](const ValueType& type) { return type.shape.has_value(); });
  table.add<Slot::GetDimensionsCount>([](const ValueType& type) { return dimensions_of(type).size(); });
  table.add<Slot::GetDimensions>([](const ValueType& type, int64_t* sizes, size_t room) {
    copy_dimensions(type, sizes, room, [](const Dimension& axis) { return axis.is_fixed() ? axis.size : -1; });
  });
  table.add<Slot::GetSymbolicDimensions>([](const ValueType& type, const char** names, size_t room) {
    copy_dimensions(type, names, room, [](const Dimension& axis) { return axis.name.c_str(); });
  });
  table.add<Slot::GetTensorShapeElementCount>([](const ValueType& type) -> int64_t {
    Shape shape;
    for (const Dimension& axis : dimensions_of(type)) {
      if (!axis.is_fixed()) return -1;
      shape.push_back(axis.size);
    }
    return shape.element_count();
  });
}

}  // namespace

ElementType element_type_from_client(int32_t number) {
  if (number < 0 || number >= kFirstRenumbered + std::ssize(kRenumbered))
    fail_argument("{} is not the number of an element type.", number);
  return number < kFirstRenumbered ? static_cast<ElementType>(number) : kRenumbered[number - kFirstRenumbered];
}

int32_t element_type_for_client(ElementType type) {
  if (static_cast<int32_t>(type) < kFirstRenumbered) return static_cast<int32_t>(type);
  const auto found = std::ranges::find(kRenumbered, type);
  if (found == kRenumbered.end()) fail(ErrorCode::NotImplemented, "ONNX Runtime's C ABI has no number for {}.", type);
  return kFirstRenumbered + static_cast<int32_t>(found - kRenumbered.begin());
}

OnnxType onnx_type_of(Kind kind) {
  switch (kind) {
    case Kind::Tensor: return OnnxType::Tensor;
    case Kind::Sequence: return OnnxType::Sequence;
    case Kind::Map: return OnnxType::Map;
    case Kind::Optional: return OnnxType::Optional;
    case Kind::Sparse: return OnnxType::SparseTensor;
    case Kind::Unknown: break;
  }
  return OnnxType::Unknown;
}

ValueType type_of(const Value& value) {
  const auto fixed = [](Kind kind, ElementType element, const Shape& shape) {
    ValueType type = {kind, element, std::vector<Dimension>()};
    for (const int64_t size : shape) type.shape->push_back({size});
    return type;
  };
  if (value.is_tensor()) return fixed(Kind::Tensor, value.tensor().type(), value.tensor().shape());
  if (value.kind() == Value::Kind::Sparse)
    return fixed(Kind::Sparse, value.sparse().values.type(), value.sparse().shape);
  if (value.kind() == Value::Kind::Map) {
    const ValueType scalar = {Kind::Tensor, value.map().values.type()};
    return {Kind::Map, value.map().keys.type(), std::nullopt, std::make_shared<ValueType>(scalar)};
  }
  if (value.is_none()) return {};
  ValueType item = value.sequence().items.empty() ? ValueType() : type_of(value.sequence().items[0]);
  item.shape.reset();
  return {.kind = Kind::Sequence, .inner = std::make_shared<ValueType>(std::move(item))};
}

void add_type_functions(Table& table) {
  table.release<Slot::ReleaseTypeInfo, ValueType>();
  table.add<Slot::GetOnnxTypeFromTypeInfo>([](const ValueType& type) { return onnx_type_of(type.kind); });
  table.add<Slot::GetDenotationFromTypeInfo>([](const ValueType& type, const char*& text) {
    text = type.denotation.c_str();
    return type.denotation.size();
  });
  table.add<Slot::CastTypeInfoToTensorInfo>(
      [](const ValueType& type) { return type.kind == Kind::Sparse ? &type : if_of_kind(type, Kind::Tensor); });
  table.add<Slot::CastTypeInfoToMapTypeInfo>([](const ValueType& type) { return if_of_kind(type, Kind::Map); });
  table.add<Slot::CastTypeInfoToSequenceTypeInfo>(
      [](const ValueType& type) { return if_of_kind(type, Kind::Sequence); });
  table.add<Slot::CastTypeInfoToOptionalTypeInfo>(
      [](const ValueType& type) { return if_of_kind(type, Kind::Optional); });
  // Only the casts give these views, and their type information owns them.
  table.ignore<Slot::ReleaseMapTypeInfo, Slot::ReleaseSequenceTypeInfo>();
  table.add<Slot::GetMapKeyType>([](const ValueType& type) { return element_type_for_client(type.element); });
  table.add<Slot::GetMapValueType>([](const ValueType& type) { return inner_type(type); });
  table.add<Slot::GetSequenceElementType>([](const ValueType& type) { return inner_type(type); });
  table.add<Slot::GetOptionalContainedTypeInfo>([](const ValueType& type) { return inner_type(type); });
  add_tensor_type_functions(table);
}

}  // namespace loadstone::ort_api
