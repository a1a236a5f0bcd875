#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include "base/terminal_text.h"

namespace loadstone::cli {

// Objects keep their keys in the order of writing.
using Json = nlohmann::ordered_json;

// The text in this style if standard output takes colour.
std::string styled(std::string_view text, Style style);

// Each throws a UsageError if standard output cannot be written.
void print(std::string_view text);
void print_json(const Json& json);

// Prints to standard error.
void print_aside(std::string_view text);

// Prints the message to standard error, and with `json` also to standard output. Returns `status`.
int report_error(std::string_view text, int status, bool json) noexcept;

void report_note(std::string_view text);

// Asks on standard error. Anything but a yes on standard input is a no.
bool confirm(std::string_view question);

Json text_or_null(const std::string& text);

// JSON text. Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& json);

}  // namespace loadstone::cli
