#include "base/terminal_text.h"

#include <algorithm>

#include "base/format.h"

namespace loadstone {

std::string styled_if(bool colour, std::string_view text, Style style) {
  return colour ? message("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text) : std::string(text);
}

size_t width_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - width_of(row[i]), ' ');
      text += "  " + (alignment[i] == 'r' ? padding + row[i] : row[i] + (i + 1 < row.size() ? padding : ""));
    }
    text += '\n';
  }
  return text;
}

}  // namespace loadstone
