#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace loadstone::doctor {

// Up to four numbers. Those that are left out compare as 0.
struct Version {
  std::array<uint32_t, 4> numbers{};
  int count = 0;

  // Parses the first run of dotted numbers in the text. The version is unknown if the text has no digit.
  static Version in(std::string_view text);

  bool known() const { return count > 0; }
  // Returns the version cut to its first `kept` numbers.
  Version first(int kept) const;

  friend bool operator==(const Version& a, const Version& b) { return a.numbers == b.numbers; }
  friend auto operator<=>(const Version& a, const Version& b) { return a.numbers <=> b.numbers; }
};

std::string to_string(const Version& version);

}  // namespace loadstone::doctor
