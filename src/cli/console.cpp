#include "cli/console.h"

#include <array>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/format.h"
#include "base/platform/terminal.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "cli/commands.h"

namespace loadstone::cli {

std::string styled(std::string_view text, Style style) {
  return styled_if(platform::wants_colour(stdout), text, style);
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw UsageError("standard output cannot be written.");
  }
}

std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void print_json(const Json& json) { print(json_text(json) + "\n"); }

int report_error(std::string_view text, int status, bool json) noexcept {
  try {
    std::fputs(message("{} {}\n", styled_if(platform::wants_colour(stderr), "error:", Style::Bad), text).c_str(),
               stderr);
    if (json) print_json({{"error", text}});
  } catch (const std::exception&) {
    return status;  // There is nowhere left to say it.
  }
  return status;
}

void report_note(std::string_view text) { std::fputs(message("note: {}\n", text).c_str(), stderr); }

bool confirm(std::string_view question) {
  std::fputs(message("{} [y/N] ", question).c_str(), stderr);
  std::array<char, 16> answer{};
  if (std::fgets(answer.data(), answer.size(), stdin) == nullptr) std::fputs("\n", stderr);
  return matches(lower_case(trim(answer.data())), "y|yes");
}

}  // namespace loadstone::cli
