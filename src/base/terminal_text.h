// Text laid out for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace loadstone {

enum class Style { Heading = 1, Bad = 31, Good = 32, Doubtful = 33 };

std::string styled_if(bool colour, std::string_view text, Style style);

// Counts characters rather than bytes.
size_t width_of(std::string_view text);

// Indented columns. `alignment` has an 'l' or an 'r' for each.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

}  // namespace loadstone
