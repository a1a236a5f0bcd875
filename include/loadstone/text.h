#pragma once

#include <string>
#include <string_view>

#include "loadstone/export.h"

namespace loadstone {

// Text from a file, made safe to show: control characters and bytes that are not UTF-8 become \xNN.
LOADSTONE_API std::string printable(std::string_view text);

// printable(text) in double quotes.
LOADSTONE_API std::string in_quotes(std::string_view text);

}  // namespace loadstone
