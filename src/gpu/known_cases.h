// Small nodes whose results the CPU can give. A device must give the same before a shader or a path is first used on
// it, since most drivers and GPUs have never been tried.
#pragma once

#include "gpu/capabilities.h"
#include "graph/graph.h"

namespace loadstone::gpu {

// One node. The empty inputs are left out.
struct KnownCase {
  std::string op_type;
  std::vector<Tensor> inputs;
  Attributes attributes;
  size_t outputs = 1;
  double tolerance = 1e-4;  // The terms of each result are of about the size 1.
};

// The name is a shader's, perhaps with " for" and more after it.
KnownCase known_case_of(std::string_view name);
// For kHalfUnpacking, and the paths on matrix units.
std::string_view name_of_case_for(Path path);

}  // namespace loadstone::gpu
