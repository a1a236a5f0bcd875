#include "ort_api/attributes.h"

#include "ort_api/arguments.h"
#include "ort_api/table.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

template <class T>
Tensor tensor_of_numbers(Shape shape, const void* data) {
  const auto numbers = array_of(static_cast<const T*>(data), shape.element_count(), "values of the attribute");
  return Tensor::of<T>(std::move(shape), {numbers.begin(), numbers.end()});
}

Tensor attribute_value(AttributeType type, const void* data, int length) {
  const auto count = [&] { return count_of(length, "values of the attribute"); };
  switch (type) {
    case AttributeType::Int: return tensor_of_numbers<int64_t>({}, data);
    case AttributeType::Float: return tensor_of_numbers<float>({}, data);
    case AttributeType::Ints: return tensor_of_numbers<int64_t>({static_cast<int64_t>(count())}, data);
    case AttributeType::Floats: return tensor_of_numbers<float>({static_cast<int64_t>(count())}, data);
    case AttributeType::String: {
      const auto text = array_of(static_cast<const char*>(data), count(), "bytes of the attribute");
      return Tensor::of<std::string>({}, {std::string(text.begin(), text.end())});
    }
    case AttributeType::Strings: {
      const auto texts = pointers_of(static_cast<const char* const*>(data), count(), "strings of the attribute");
      return Tensor::of<std::string>({length}, {texts.begin(), texts.end()});
    }
    default:
      fail(ErrorCode::Fail, "an attribute can hold numbers or strings, and type {} is neither.",
           static_cast<int32_t>(type));
  }
}

// Each string of a list ends with a zero, and a single one does not.
std::string content_of(const AttributeHandle& attribute) {
  const Tensor& value = attribute.value;
  if (value.type() != ElementType::String) return {value.data<char>(), value.byte_size()};
  std::string content;
  for (const std::string& text : value.elements<std::string>()) content.append(text).append(value.rank(), '\0');
  return content;
}

}  // namespace

size_t count_of(int count, std::string_view what) {
  if (count < 0) fail_argument("the count of {} is {}.", what, count);
  return static_cast<size_t>(count);
}

std::map<std::string, Tensor> attributes_by_name(const AttributeHandle* const* attributes, size_t count) {
  std::map<std::string, Tensor> named;
  for (const AttributeHandle* one : pointers_of(attributes, count, "attributes")) named[one->name] = one->value;
  return named;
}

void add_attribute_functions(Table& table) {
  table.add<Slot::CreateOpAttr>([](std::string_view name, const void* data, int length, AttributeType type) {
    return std::make_unique<AttributeHandle>(
        AttributeHandle{std::string(name), type, attribute_value(type, data, length)});
  });
  table.release<Slot::ReleaseOpAttr, AttributeHandle>();
  table.add<Slot::OpAttr_GetName>([](const AttributeHandle& attribute) { return attribute.name.c_str(); });
  table.add<Slot::OpAttr_GetType>([](const AttributeHandle& attribute) { return attribute.type; });
  table.add<Slot::OpAttr_GetTensorAttributeAsOrtValue>([](const AttributeHandle& attribute) {
    if (attribute.type != AttributeType::Tensor)
      fail_argument("the attribute {} is no tensor.", in_quotes(attribute.name));
    return make_handle(attribute.value.clone());
  });
  table.add<Slot::ReadOpAttr>(
      [](const AttributeHandle& attribute, AttributeType type, void* buffer, size_t room, size_t& size) {
        size = 0;
        if (type != attribute.type || type > AttributeType::Strings) {
          fail_argument("the attribute {} is of type {}, not {}.", in_quotes(attribute.name),
                        static_cast<int32_t>(attribute.type), static_cast<int32_t>(type));
        }
        const std::string content = content_of(attribute);
        size = content.size();
        if (room < size) fail_argument("the buffer has room for {} bytes, but needs {}.", room, size);
        std::ranges::copy(content, array_of(static_cast<char*>(buffer), size, "bytes of the buffer").begin());
      });
}

}  // namespace loadstone::ort_api
