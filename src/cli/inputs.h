// From the command line to a session and its inputs.
#pragma once

#include <vector>

#include "cli/commands.h"
#include "loadstone/loadstone.h"

namespace loadstone::cli {

Session open_session(const Arguments& arguments);

// The inputs that -i gives, and with `fill_rest` random ones for the others.
std::vector<NamedValue> gather_inputs(const Session& session, const Arguments& arguments, bool fill_rest);

}  // namespace loadstone::cli
