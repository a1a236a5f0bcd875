// The one file that holds {fmt}'s implementation.
#define FMT_HEADER_ONLY
#define FMT_USE_LOCALE 0
#include "base/format.h"

#include <fmt/format.h>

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

}  // namespace loadstone
