#pragma once

#include <cstdio>

namespace loadstone::platform {

// Makes the terminal, if there is one, understand UTF-8 and colour codes.
void prepare_terminal();

// Whether `stream` is a terminal and the user has not turned colour off with NO_COLOR.
bool wants_colour(std::FILE* stream);

}  // namespace loadstone::platform
