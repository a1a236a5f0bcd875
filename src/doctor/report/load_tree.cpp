#include "doctor/report/load_tree.h"

namespace loadstone::doctor {
namespace {

constexpr int kDeepestBranch = 100;

Branch grow(const Process& process, const std::vector<std::optional<Severity>>& faults, int index, int depth) {
  const Link& link = process.links[index];
  Branch branch{.link = index, .fault = faults[index], .worst_below = faults[index]};
  if (link.module == kNone) return branch;
  branch.repeated = process.modules[link.module].via != index;
  if (branch.repeated || depth == kDeepestBranch) return branch;
  for (const int inner : process.modules[link.module].links) {
    Branch child = grow(process, faults, inner, depth + 1);
    const int module = process.links[inner].module;
    if (module != kNone && process.modules[module].system && !child.worst_below) {
      ++branch.system_libraries;
      continue;
    }
    branch.worst_below = std::max(branch.worst_below, child.worst_below);
    branch.branches.push_back(std::move(child));
  }
  return branch;
}

}  // namespace

std::vector<Branch> load_trees(const Diagnosis& diagnosis, int simulation) {
  const Process& process = diagnosis.simulations[simulation].process;
  std::vector<std::optional<Severity>> faults(process.links.size());
  for (size_t index = 0; index < faults.size(); ++index) {
    const Link& link = process.links[index];
    if (link.broken()) faults[index] = link.optional || diagnosis.loads() ? Severity::Warning : Severity::Error;
  }
  for (const Problem& problem : diagnosis.problems) {
    for (const Culprit& culprit : problem.culprits) {
      if (culprit.simulation == simulation)
        faults[culprit.link] = std::max(faults[culprit.link], std::optional(problem.severity));
    }
  }
  std::vector<Branch> trees;
  for (int index = 0; index < std::ssize(process.links); ++index) {
    const Link& link = process.links[index];
    const bool stands_for_a_program =
        link.timing == Timing::Program && diagnosis.simulations[simulation].scenario.host.program.empty();
    if (link.importer == kNone && (!stands_for_a_program || faults[index]))
      trees.push_back(grow(process, faults, index, 0));
  }
  return trees;
}

}  // namespace loadstone::doctor
