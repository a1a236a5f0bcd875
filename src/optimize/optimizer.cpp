#include "optimize/optimizer.h"

#include <variant>

#include "optimize/hints.h"
#include "optimize/passes.h"
#include "optimize/types.h"

namespace loadstone {

struct Optimizer::Pass {
  using Rewrite = RewriteCounts (*)(Graph&, const Registry&);
  using Fold = RewriteCounts (*)(Graph&, const Registry&, const Threads&, size_t& room);

  std::string_view name;
  Phase phase;
  std::variant<Rewrite, Fold> run;
};

const std::vector<Optimizer::Pass>& Optimizer::all_passes() {
  static const std::vector<Pass> kPasses = {
      {"dead-nodes", Phase::Fold, passes::remove_dead_nodes},
      {"constants", Phase::Fold, passes::fold_constants},

      {"simplify", Phase::Fuse, passes::simplify},
      {"constants", Phase::Fuse, passes::fold_constants},
      {"half-precision", Phase::Fuse, passes::compute_halves_in_float32},
      {"simplify", Phase::Fuse, passes::simplify},
      {"conv-affine", Phase::Fuse, passes::fold_into_convolutions},
      {"batch-norm", Phase::Fuse, passes::split_batch_norms},
      {"layer-norm", Phase::Fuse, passes::fuse_layer_norms},
      {"group-norm", Phase::Fuse, passes::fuse_group_norms},
      {"gelu", Phase::Fuse, passes::fuse_gelu},
      {"swish", Phase::Fuse, passes::fuse_swish},
      {"softmax", Phase::Fuse, passes::fuse_softmax},
      {"attention", Phase::Fuse, passes::fuse_attention},
      // Not earlier, when a query of the attention's result would keep the Transpose after it from being absorbed.
      {"shape-queries", Phase::Fuse, passes::move_shape_queries},
      {"attention", Phase::Fuse, passes::fuse_attention},

      {"integer-products", Phase::Cpu, passes::use_integer_products},
      {"requantize", Phase::Cpu, passes::absorb_quantizers},
      {"low-bit-weights", Phase::Cpu, passes::keep_weights_low_bit},
      {"constants", Phase::Cpu, passes::fold_dequantized_weights},

      {"layout", Phase::Layout, passes::use_channels_last},
      {"shape-queries", Phase::Layout, passes::move_shape_queries},
      {"simplify", Phase::Layout, passes::simplify},
      {"bias", Phase::Layout, passes::fuse_biases},
      {"residual", Phase::Layout, passes::fuse_residuals},
      {"activation", Phase::Layout, passes::fuse_activations},
      {"chains", Phase::Layout, passes::fuse_chains},

      {"bfloat16", Phase::Precision, passes::mark_bfloat16_products},
      {"bfloat16", Phase::RequestedPrecision, passes::request_bfloat16_products},

      {"add-norm", Phase::Gpu, passes::fuse_sums_into_norms},
  };
  return kPasses;
}

std::vector<std::string> pass_names() {
  std::vector<std::string> names;
  for (const Optimizer::Pass& pass : Optimizer::all_passes()) {
    if (std::ranges::count(names, pass.name) == 0) names.emplace_back(pass.name);
  }
  return names;
}

Optimizer::Optimizer(const Registry& registry, const SessionOptions& options, RewriteCounts& counts,
                     const Threads& threads)
    : registry_(registry),
      counts_(counts),
      threads_(threads),
      level_(options.optimization),
      bfloat16_products_(options.bfloat16_products),
      disabled_(options.disabled_passes) {
  for (const std::string& name : disabled_) {
    if (std::ranges::count(pass_names(), name) > 0) continue;
    fail_argument("there is no pass named {}. The passes are {}.", in_quotes(name), join_words(pass_names()));
  }
}

void Optimizer::simplify_and_fuse(Graph& graph, bool for_device) const {
  folding_room_ = passes::room_for_folding(graph);
  if (level_ != OptimizationLevel::None) run_phase(Phase::Fold, graph);
  if (level_ != OptimizationLevel::None || for_device) infer_hints(graph, registry_, threads_);
  if (level_ == OptimizationLevel::All) run_phase(Phase::Fuse, graph);
  if (for_device) complete_types(graph, registry_);
}

void Optimizer::tune_for_cpu(Graph& graph) const {
  if (level_ != OptimizationLevel::None) run_phase(Phase::Cpu, graph);
  lay_out(graph);
  if (level_ != OptimizationLevel::None) run_phase(Phase::Precision, graph);
  if (bfloat16_products_) run_phase(Phase::RequestedPrecision, graph);
}

void Optimizer::tune_for_gpu(Graph& graph) const {
  lay_out(graph);
  if (level_ != OptimizationLevel::None) run_phase(Phase::Gpu, graph);
}

void Optimizer::lay_out(Graph& graph) const {
  if (level_ != OptimizationLevel::None) run_phase(Phase::Layout, graph);
}

// Outer graphs come first, since folding hands constants inward.
void Optimizer::run_phase(Phase phase, Graph& graph) const {
  for (const Pass& pass : all_passes()) {
    if (pass.phase != phase || std::ranges::count(disabled_, pass.name) > 0) continue;
    threads_.throw_if_cancelled();
    const auto* fold = std::get_if<Pass::Fold>(&pass.run);
    const RewriteCounts counts = fold != nullptr ? (*fold)(graph, registry_, threads_, folding_room_)
                                                 : std::get<Pass::Rewrite>(pass.run)(graph, registry_);
    for (const auto& [rewrite, count] : counts) counts_[message("{}/{}", pass.name, rewrite)] += count;
  }
  for (const Node& node : graph.nodes) {
    for (const Subgraph& subgraph : node.subgraphs) run_phase(phase, *subgraph.graph);
  }
}

}  // namespace loadstone
