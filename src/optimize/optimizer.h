// src/optimize checks a graph at load (upgrade.h), infers what it can of types and ranks (hints.h), and rewrites it.
//
// Each pass is a function in passes.h, and most are a few rules for the pattern matcher in matcher.h. The Optimizer
// runs them in phases: those that suit every provider, those for the CPU alone, and those that choose layouts.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "loadstone/options.h"
#include "ops/registry.h"
#include "optimize/rewrite_counts.h"

namespace loadstone {

// Runs the passes that a session's options allow, on a main graph and its subgraphs.
class Optimizer {
 public:
  // Throws if the options name a pass that does not exist. `counts` receives each rewrite as "pass/rewrite".
  // `threads` only says when to stop.
  Optimizer(const Registry& registry, const SessionOptions& options, RewriteCounts& counts,
            const Threads& threads = {});

  // What suits every provider: folding, and the fusions into norms, activations and attention. With `for_device`,
  // types are inferred even if optimization is off. It comes before the other two.
  void simplify_and_fuse(Graph& graph, bool for_device = false) const;

  // Makes images channels-last, and joins epilogues and elementwise chains.
  void lay_out(Graph& graph) const;

  // The same, after the CPU's own rewrites of quantized nodes. Then it marks the products that may be bfloat16.
  void tune_for_cpu(Graph& graph) const;
  // The same, and then the fusions that only save a launch.
  void tune_for_gpu(Graph& graph) const;

 private:
  enum class Phase { Fold, Fuse, Cpu, Layout, Precision, RequestedPrecision, Gpu };
  struct Pass;

  static const std::vector<Pass>& all_passes();
  void run_phase(Phase phase, Graph& graph) const;

  friend std::vector<std::string> pass_names();

  const Registry& registry_;
  RewriteCounts& counts_;
  Threads threads_;
  OptimizationLevel level_;
  bool bfloat16_products_;
  std::vector<std::string> disabled_;
  mutable size_t folding_room_ = 0;
};

}  // namespace loadstone
