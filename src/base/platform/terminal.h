#pragma once

#include <cstdio>
#include <string_view>

namespace loadstone::platform {

// Makes the terminal, if there is one, understand colour codes. Those before Windows 10 cannot.
void prepare_terminal();

// Writes UTF-8, and flushes it. Returns whether all of it was written.
bool write_text(std::FILE* stream, std::string_view text);

// Whether `stream` is a terminal that has colour, and the user has not turned that off with NO_COLOR.
bool wants_colour(std::FILE* stream);

}  // namespace loadstone::platform
