#include "ort_api/arguments.h"

#include "ort_api/memory.h"
#include "ort_api/status.h"

namespace loadstone::ort_api {

void check_index(size_t index, size_t count, std::string_view what) {
  if (index >= count) fail_argument("index {} is out of range: the number of {} is {}.", index, what, count);
}

Settings settings_of(const char* const* keys, const char* const* values, size_t count) {
  pointers_of(keys, count, "keys");
  pointers_of(values, count, "values");
  Settings settings;
  for (size_t i = 0; i < count; ++i) settings[keys[i]] = values[i];
  return settings;
}

ClientMemory::~ClientMemory() {
  for (void* block : blocks_) {
    if (block != nullptr && allocator_.free != nullptr) notify_client(allocator_.free, &allocator_, block);
  }
}

void* ClientMemory::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  void*& block = blocks_.emplace_back();
  block = allocate_on_host(allocator_, bytes);
  return block;
}

char* ClientMemory::text(std::string_view text) {
  char* copy = array<char>(text.size() + 1);
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

char* copy_for_client(std::string_view text, Allocator& allocator) {
  ClientMemory memory(allocator);
  char* copy = memory.text(text);
  memory.hand_over();
  return copy;
}

char** copy_for_client(std::span<const std::string> texts, Allocator& allocator) {
  ClientMemory memory(allocator);
  char** copies = memory.array<char*>(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) copies[i] = memory.text(texts[i]);
  memory.hand_over();
  return copies;
}

}  // namespace loadstone::ort_api
