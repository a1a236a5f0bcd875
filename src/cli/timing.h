#pragma once

#include <vector>

#include "base/function_ref.h"
#include "cli/commands.h"

namespace loadstone::cli {

double milliseconds_of(FunctionRef<void()> work);

// The milliseconds of as many runs as the arguments ask for, sorted.
std::vector<double> time_runs(const Arguments& arguments, FunctionRef<void()> run);

// The time of an actual run: the nearest rank.
double percentile(const std::vector<double>& sorted, double share);

}  // namespace loadstone::cli
