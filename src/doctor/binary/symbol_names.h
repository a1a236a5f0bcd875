#pragma once

#include <string>
#include <string_view>

namespace loadstone::doctor {

// A symbol as its source code spells it. Of a name from Visual C++, this gives only the scopes and the name.
std::string readable_symbol(const std::string& symbol);

// Its last name alone, without scopes, parameters or the decoration of stdcall.
std::string unqualified_symbol(const std::string& symbol);

}  // namespace loadstone::doctor
