// The graph rewrites. Each works on one graph and leaves its subgraphs to the caller.
#pragma once

#include "graph/graph.h"
#include "ops/registry.h"
#include "optimize/rewrite_counts.h"

namespace loadstone::passes {

// folding.cpp
RewriteCounts remove_dead_nodes(Graph& graph, const Registry& registry);
// By how many bytes folding may grow a model and its subgraphs. The next two take from that `room`, and leave to the
// run what does not fit.
size_t room_for_folding(const Graph& graph);
RewriteCounts fold_constants(Graph& graph, const Registry& registry, const Threads& threads, size_t& room);
RewriteCounts fold_dequantized_weights(Graph& graph, const Registry& registry, const Threads& threads, size_t& room);

// half_precision.cpp
RewriteCounts compute_halves_in_float32(Graph& graph, const Registry& registry);

// simplify.cpp
RewriteCounts simplify(Graph& graph, const Registry& registry);
RewriteCounts move_shape_queries(Graph& graph, const Registry& registry);
// Of a list with an entry for each axis, the entries that a Shape node asks for.
Shape queried_part_of(const Shape& list, const Node& query);

// channel_affine.cpp
RewriteCounts split_batch_norms(Graph& graph, const Registry& registry);
RewriteCounts fold_into_convolutions(Graph& graph, const Registry& registry);

// fuse_functions.cpp
RewriteCounts fuse_gelu(Graph& graph, const Registry& registry);
RewriteCounts fuse_swish(Graph& graph, const Registry& registry);
RewriteCounts fuse_softmax(Graph& graph, const Registry& registry);
RewriteCounts fuse_layer_norms(Graph& graph, const Registry& registry);
RewriteCounts fuse_group_norms(Graph& graph, const Registry& registry);

// fuse_attention.cpp
RewriteCounts fuse_attention(Graph& graph, const Registry& registry);

// integer_products.cpp
RewriteCounts use_integer_products(Graph& graph, const Registry& registry);
// For a fused product: whether it gives float32, so that further steps can join it.
bool has_float_result(const Node& product);

// requantize.cpp
RewriteCounts absorb_quantizers(Graph& graph, const Registry& registry);

// low_bit_weights.cpp
RewriteCounts keep_weights_low_bit(Graph& graph, const Registry& registry);

// layout.cpp
RewriteCounts use_channels_last(Graph& graph, const Registry& registry);

// bfloat16_products.cpp
RewriteCounts mark_bfloat16_products(Graph& graph, const Registry& registry);
RewriteCounts request_bfloat16_products(Graph& graph, const Registry& registry);

// add_norm.cpp
RewriteCounts fuse_sums_into_norms(Graph& graph, const Registry& registry);

// epilogues.cpp
RewriteCounts fuse_biases(Graph& graph, const Registry& registry);
RewriteCounts fuse_residuals(Graph& graph, const Registry& registry);
RewriteCounts fuse_activations(Graph& graph, const Registry& registry);
std::optional<kernels::Activation> activation_of(const Node& node, const Registry& registry);

// chains.cpp
RewriteCounts fuse_chains(Graph& graph, const Registry& registry);

}  // namespace loadstone::passes
