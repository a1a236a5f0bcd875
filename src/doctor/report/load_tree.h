#pragma once

#include "doctor/doctor.h"

namespace loadstone::doctor {

// A node of the dependency tree. Its parent is the link that first loaded its importer.
struct Branch {
  int link = kNone;
  bool repeated = false;                // The module's dependencies are shown elsewhere in the tree.
  int system_libraries = 0;             // Counts the working imports of system libraries, which are not shown.
  std::optional<Severity> fault;        // The severity of a problem with this link itself.
  std::optional<Severity> worst_below;  // The worst severity in this subtree.
  std::vector<Branch> branches;
};

// One tree for each load that the host makes. A chain is cut where it gets deeper than any real one.
std::vector<Branch> load_trees(const Diagnosis& diagnosis, int simulation);

}  // namespace loadstone::doctor
