// Tensors of strings. Their content crosses the boundary without terminators.

#include "ort_api/arguments.h"
#include "ort_api/table.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

std::span<std::string> strings_of(ValueHandle& handle) { return handle.value.tensor().elements<std::string>(); }

std::span<const std::string> strings_of(const ValueHandle& handle) {
  const Value& value = handle.value;
  return (value.kind() == Value::Kind::Sparse ? value.sparse().values : value.tensor()).elements<std::string>();
}

template <class Handle>
auto& string_at(Handle& handle, size_t index) {
  const auto strings = strings_of(handle);
  check_index(index, strings.size(), "strings");
  return strings[index];
}

size_t total_length(std::span<const std::string> strings) {
  size_t length = 0;
  for (const std::string& text : strings) length += text.size();
  return length;
}

char* checked_buffer(void* buffer, size_t room, size_t needed) {
  if (room < needed) fail_argument("the buffer has {} bytes, but the text needs {}.", room, needed);
  return array_of(static_cast<char*>(buffer), needed, "bytes of the buffer").data();
}

}  // namespace

void add_string_functions(Table& table) {
  table.add<Slot::FillStringTensor>([](ValueHandle& handle, const char* const* texts, size_t count) {
    const std::span<std::string> strings = strings_of(handle);
    if (count != strings.size()) fail_argument("{} strings were given for a tensor of {}.", count, handle.value);
    std::ranges::copy(pointers_of(texts, count, "strings"), strings.begin());
  });
  table.add<Slot::FillStringTensorElement>(
      [](ValueHandle& handle, std::string_view text, size_t index) { string_at(handle, index) = text; });
  table.add<Slot::GetResizedStringTensorElementBuffer>([](ValueHandle& handle, size_t index, size_t length) {
    std::string& text = string_at(handle, index);
    text.resize(length);
    return text.data();
  });

  table.add<Slot::GetStringTensorDataLength>(
      [](const ValueHandle& handle) { return total_length(strings_of(handle)); });
  table.add<Slot::GetStringTensorContent>(
      [](const ValueHandle& handle, void* buffer, size_t room, size_t* offsets, size_t offset_count) {
        const std::span<const std::string> strings = strings_of(handle);
        if (offset_count != strings.size())
          fail_argument("there is room for {} offsets, but the tensor is {}.", offset_count, handle.value);
        array_of(offsets, offset_count, "offsets");
        char* const start = checked_buffer(buffer, room, total_length(strings));
        char* end = start;
        for (size_t i = 0; i < strings.size(); ++i) {
          offsets[i] = static_cast<size_t>(end - start);
          end = std::ranges::copy(strings[i], end).out;
        }
      });
  table.add<Slot::GetStringTensorElementLength>(
      [](const ValueHandle& handle, size_t index) { return string_at(handle, index).size(); });
  table.add<Slot::GetStringTensorElement>([](const ValueHandle& handle, size_t room, size_t index, void* buffer) {
    const std::string& text = string_at(handle, index);
    std::ranges::copy(text, checked_buffer(buffer, room, text.size()));
  });
}

}  // namespace loadstone::ort_api
