#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// libFuzzer's own mutation, in place. Returns the new size.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);  // NOLINT(readability-identifier-naming)

namespace loadstone::fuzz {

struct Target {
  std::string_view name;
  // Any exception that gets out is a finding.
  void (*run)(std::string_view input);
  // For a format that changed bytes would mostly just break.
  std::string (*mutate)(std::string_view input, uint32_t seed) = nullptr;
};

// Those of this program.
std::span<const Target> targets();

}  // namespace loadstone::fuzz
