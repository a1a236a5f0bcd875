#include "vulkan/driver/float_controls.h"

#include <cstring>
#include <string_view>

namespace loadstone::vulkan {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr uint32_t kOpExtension = 10, kOpEntryPoint = 15, kOpExecutionMode = 16, kOpCapability = 17;

struct Request {
  uint32_t capability;
  uint32_t execution_mode;
};

constexpr Request kDenormPreserve = {4464, 4459};
constexpr Request kSignedZeroInfNanPreserve = {4466, 4461};
constexpr Request kRoundingModeRte = {4467, 4462};

// An instruction's first word has its length above its operation.
void append(std::vector<uint32_t>& code, uint32_t operation, const std::vector<uint32_t>& operands) {
  code.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | operation);
  code.insert(code.end(), operands.begin(), operands.end());
}

std::vector<uint32_t> words_of(std::string_view text) {
  std::vector<uint32_t> words(text.size() / sizeof(uint32_t) + 1);
  std::memcpy(words.data(), text.data(), text.size());
  return words;
}

}  // namespace

std::vector<uint32_t> with_float_controls(std::span<const uint32_t> code, FloatControls controls) {
  std::vector<Request> requests = {kSignedZeroInfNanPreserve};
  if (controls.keeps_denormals) requests.push_back(kDenormPreserve);
  if (controls.rounds_to_even) requests.push_back(kRoundingModeRte);

  std::vector<uint32_t> result;
  const auto take = [&](size_t words) {
    const std::span<const uint32_t> taken = code.first(words);
    result.insert(result.end(), taken.begin(), taken.end());
    code = code.subspan(words);
  };
  const auto is_next = [&](uint32_t operation) { return (code[0] & 0xFFFF) == operation; };
  // A module has its capabilities first, then its extensions. Execution modes follow the entry point.
  take(kHeaderWords);
  while (is_next(kOpCapability)) take(code[0] >> 16);
  for (const Request& request : requests) append(result, kOpCapability, {request.capability});
  append(result, kOpExtension, words_of("SPV_KHR_float_controls"));
  while (!is_next(kOpEntryPoint)) take(code[0] >> 16);
  const uint32_t entry_point = code[2];
  take(code[0] >> 16);
  for (const Request& request : requests) append(result, kOpExecutionMode, {entry_point, request.execution_mode, 32});
  take(code.size());
  return result;
}

}  // namespace loadstone::vulkan
