#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace loadstone::cli {

// Objects keep their keys in the order of writing.
using Json = nlohmann::ordered_json;

enum class Style { Heading = 1, Bad = 31, Good = 32 };

// The text in this style if standard output takes colour.
std::string styled(std::string_view text, Style style);

// Each throws a UsageError if standard output cannot be written.
void print(std::string_view text);
void print_json(const Json& json);

// Prints the message to standard error, and with `json` also to standard output. Returns `status`.
int report_error(std::string_view text, int status, bool json) noexcept;

void report_note(std::string_view text);

// Indented columns. `alignment` has an 'l' or an 'r' for each.
std::string table(const std::vector<std::vector<std::string>>& rows, std::string_view alignment);

std::string describe_bytes(int64_t bytes);

// JSON text. Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& json);

}  // namespace loadstone::cli
