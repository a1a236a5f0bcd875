#include "cli/console.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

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
  if (!platform::write_text(stdout, text))
    throw UsageError(message("standard output cannot be written: {}.", std::generic_category().message(errno)));
}

void print_aside(std::string_view text) { platform::write_text(stderr, text); }

std::string json_text(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void print_json(const Json& json) { print(json_text(json) + "\n"); }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

int report_error(std::string_view text, int status, bool json) noexcept {
  try {
    print_aside(message("{} {}\n", styled_if(platform::wants_colour(stderr), "error:", Style::Bad), text));
    if (json) print_json({{"error", text}});
  } catch (const std::exception&) {
    return status;  // The error cannot be reported if printing fails too.
  }
  return status;
}

void report_note(std::string_view text) { print_aside(message("note: {}\n", text)); }

bool confirm(std::string_view question) {
  print_aside(message("{} [y/N] ", question));
  std::array<char, 16> answer{};
  if (std::fgets(answer.data(), answer.size(), stdin) == nullptr) print_aside("\n");
  return matches(lower_case(trim(answer.data())), "y|yes");
}

}  // namespace loadstone::cli
