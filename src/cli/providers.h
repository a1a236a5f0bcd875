#pragma once

#include "cli/commands.h"
#include "loadstone/options.h"

namespace loadstone::cli {

// Sets the options' providers: the plug-in that --provider-library names, if any, and then that of --provider.
SessionOptions with_providers(SessionOptions options, const Arguments& arguments);

}  // namespace loadstone::cli
