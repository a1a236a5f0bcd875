#include "base/string_storage.h"

#include "base/allocator.h"
#include "base/memory_budget.h"

namespace loadstone {
namespace {

struct StringsRelease {
  std::shared_ptr<void> memory;
  size_t count;
  MemoryCharge characters;

  void operator()(std::string* first) const { std::destroy_n(first, count); }
};

}  // namespace

std::shared_ptr<void> allocate_strings(size_t count) {
  std::shared_ptr<void> memory = allocate(count * sizeof(std::string));
  auto* strings = static_cast<std::string*>(memory.get());
  std::uninitialized_default_construct_n(strings, count);
  return {strings, StringsRelease{std::move(memory), count, MemoryCharge()}};
}

size_t string_count_of(const std::shared_ptr<void>& owner) {
  const auto* release = std::get_deleter<StringsRelease>(owner);
  return release != nullptr ? release->count : SIZE_MAX;
}

void charge_for_characters(const Tensor& tensor) {
  if (tensor.type() != ElementType::String || tensor.storage().owner.use_count() != 1) return;
  auto* release = std::get_deleter<StringsRelease>(tensor.storage().owner);
  if (release == nullptr) return;
  size_t bytes = 0;
  for (const std::string& text : tensor.elements<std::string>()) bytes += text.size();
  if (bytes > release->characters.bytes()) release->characters.add(bytes - release->characters.bytes());
}

}  // namespace loadstone
