#include "cli/console.h"

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/terminal.h"
#include "cli/commands.h"

namespace loadstone::cli {
namespace {

std::string styled_for(std::FILE* stream, std::string_view text, Style style) {
  return platform::wants_colour(stream) ? message("\x1b[{}m{}\x1b[0m", static_cast<int>(style), text)
                                        : std::string(text);
}

// Counts characters rather than bytes.
size_t width_of(std::string_view text) {
  return static_cast<size_t>(std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; }));
}

}  // namespace

std::string styled(std::string_view text, Style style) { return styled_for(stdout, text, style); }

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw UsageError("standard output cannot be written.");
  }
}

std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void print_json(const Json& json) { print(json_text(json) + "\n"); }

int report_error(std::string_view text, int status, bool json) noexcept {
  try {
    std::fputs(message("{} {}\n", styled_for(stderr, "error:", Style::Bad), text).c_str(), stderr);
    if (json) print_json({{"error", text}});
  } catch (const std::exception&) {
    return status;  // There is nowhere left to say it.
  }
  return status;
}

void report_note(std::string_view text) { std::fputs(message("note: {}\n", text).c_str(), stderr); }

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

std::string describe_bytes(int64_t bytes) {
  if (bytes < 1000) return message("{} bytes", bytes);
  auto amount = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGT";
  for (; amount >= 1000 && prefixes.size() > 1; prefixes.remove_prefix(1)) amount /= 1000;
  return message("{:.1f} {}B", amount, prefixes[0]);
}

}  // namespace loadstone::cli
