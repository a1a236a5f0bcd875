#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace loadstone {

// How often each rewrite changed a graph. One that was tried and never applied has 0.
using RewriteCounts = std::map<std::string, int64_t>;

}  // namespace loadstone
