// What becomes of each configuration key that ORT defines.
#pragma once

#include "loadstone/options.h"
#include "loadstone/saved_model.h"
#include "ort_api/arguments.h"

namespace loadstone::ort_api {

struct Configured {
  SessionOptions engine;
  SaveOptions saving;
  bool forbids_cpu = false;
};

// Applies the entries that have an effect, and throws for one that would change results in a way that we cannot
// follow. A key that ORT does not define is left to custom operators.
void apply_configuration(const Settings& entries, Configured& configured);

}  // namespace loadstone::ort_api
