// The one file that holds {fmt}'s implementation.
#define FMT_HEADER_ONLY
#define FMT_USE_LOCALE 0
#include "base/format.h"

#include <fmt/format.h>

#if FMT_VERSION / 100 == 1202 && !FMT_USE_INT128
// {fmt} 12.2 uses this operator on 32-bit targets, and does not define it.
namespace fmt::detail {
constexpr uint128 operator~(const uint128& value) { return {~value.high(), ~value.low()}; }
}  // namespace fmt::detail
#endif

namespace loadstone {

std::string detail::format_erased(fmt::string_view pattern, fmt::format_args args) {
  return fmt::vformat(pattern, args);
}

std::string join_words(const std::vector<std::string>& words, std::string_view conjunction) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i) {
    if (i > 0) text += i + 1 < words.size() ? ", " : message(" {} ", conjunction);
    text += words[i];
  }
  return text;
}

std::string describe_bytes(int64_t bytes) {
  if (bytes < 1000) return message("{} bytes", bytes);
  auto amount = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGT";
  for (; amount >= 1000 && prefixes.size() > 1; prefixes.remove_prefix(1)) amount /= 1000;
  return message("{:.1f} {}B", amount, prefixes[0]);
}

}  // namespace loadstone
