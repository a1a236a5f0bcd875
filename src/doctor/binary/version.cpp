#include "doctor/binary/version.h"

#include <algorithm>
#include <charconv>

namespace loadstone::doctor {

Version Version::in(std::string_view text) {
  Version version;
  const char* end = text.data() + text.size();
  const char* at = text.data() + std::min(text.find_first_of("0123456789"), text.size());
  while (version.count < 4) {
    const auto [stop, error] = std::from_chars(at, end, version.numbers[version.count]);
    if (error != std::errc()) break;
    ++version.count;
    if (stop == end || *stop != '.') break;
    at = stop + 1;
  }
  return version;
}

Version Version::first(int kept) const {
  Version shorter{.count = std::min(count, kept)};
  std::copy_n(numbers.begin(), shorter.count, shorter.numbers.begin());
  return shorter;
}

std::string to_string(const Version& version) {
  std::string text;
  for (int i = 0; i < version.count; ++i) text.append(i > 0 ? "." : "").append(std::to_string(version.numbers[i]));
  return text;
}

}  // namespace loadstone::doctor
