// The kernels' text, which the driver compiles for its GPU.
#pragma once

#include <string>

#include "gpu/launches.h"

namespace loadstone::cuda {

// False in a build without the kernels.
bool has_ptx();

struct Ptx {
  std::string entry;
  std::string text;
};

// With the launch's constants written in, so that the driver folds them. `capability` is like 86.
Ptx ptx_for(const gpu::Launch& launch, int capability);

}  // namespace loadstone::cuda
