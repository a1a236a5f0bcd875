#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// A link, below the one that first loaded its importer.
struct Branch {
  int link = kNone;
  bool repeated = false;                // Its module has its own branches elsewhere.
  int system_libraries = 0;             // Its sound imports from the operating system, which get no branches.
  std::optional<Severity> fault;        // Of a problem with this link itself.
  std::optional<Severity> worst_below;  // Of any with it or its branches.
  std::vector<Branch> branches;
};

// One tree for each load that the host makes. A chain is cut where it gets deeper than any real one.
std::vector<Branch> load_trees(const Diagnosis& diagnosis, int trial);

}  // namespace loadstone::doctor
