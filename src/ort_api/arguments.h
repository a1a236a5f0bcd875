// Arrays and texts that cross the boundary.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "ort_api/abi.h"

namespace loadstone::ort_api {

using Settings = std::map<std::string, std::string, std::less<>>;

// `what` is a plural, for the error. The pointer may be null if the count is 0.
template <class T>
std::span<T> array_of(T* items, size_t count, std::string_view what) {
  if (items == nullptr && count > 0) fail_argument("the {} are a null pointer, but their count is {}.", what, count);
  if (count > PTRDIFF_MAX / sizeof(T)) fail_argument("the count of {} is {}, which no memory holds.", what, count);
  return {items, count};
}

// The same for an array of pointers, none of which may be null.
template <class T>
std::span<T* const> pointers_of(T* const* items, size_t count, std::string_view what) {
  const std::span<T* const> pointers = array_of(items, count, what);
  for (size_t i = 0; i < count; ++i) {
    if (pointers[i] == nullptr) fail_argument("entry {} of the {} is null.", i, what);
  }
  return pointers;
}

// Throws unless the index is below the count.
void check_index(size_t index, size_t count, std::string_view what);

Settings settings_of(const char* const* keys, const char* const* values, size_t count);

// The first of two calls passes no buffer, and learns the size. `size` is always set to what is needed.
template <class T>
void copy_to_buffer(std::span<const T> items, T* buffer, size_t& size) {
  const size_t room = std::exchange(size, items.size());
  if (buffer == nullptr) return;
  if (room < items.size()) fail_argument("the buffer has room for {} elements, but needs {}.", room, items.size());
  std::ranges::copy(items, buffer);
}

// For a client that has asked for the count first.
template <class Items, class T>
void copy_to_array(const Items& items, T* array, size_t room) {
  if (room < items.size()) fail_argument("the array has room for {} entries, but needs {}.", room, items.size());
  std::ranges::copy(items, array_of(array, items.size(), "entries").begin());
}

// The size includes the terminator.
inline void copy_to_buffer(const std::string& text, char* buffer, size_t& size) {
  copy_to_buffer(std::span(text.c_str(), text.size() + 1), buffer, size);
}

// Blocks of a client's allocator for one answer. They are freed again unless the whole answer is handed over.
class ClientMemory {
 public:
  explicit ClientMemory(Allocator& allocator) : allocator_(allocator) {}
  ~ClientMemory();
  ClientMemory(const ClientMemory&) = delete;
  ClientMemory& operator=(const ClientMemory&) = delete;

  // Null if the count is 0.
  template <class T>
  T* array(size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }
  char* text(std::string_view text);

  void hand_over() { blocks_.clear(); }

 private:
  void* allocate(size_t bytes);

  Allocator& allocator_;
  std::vector<void*> blocks_;
};

// Copies that the client frees with its allocator.
char* copy_for_client(std::string_view text, Allocator& allocator);
char** copy_for_client(std::span<const std::string> texts, Allocator& allocator);

}  // namespace loadstone::ort_api
