// The graph rewrites. Each works on one graph and leaves its subgraphs to the caller.
#pragma once

#include "graph/graph.h"
#include "ops/registry.h"

namespace loadstone::passes {

// folding.cpp
void remove_dead_nodes(Graph& graph, const Registry& registry);
void fold_constants(Graph& graph, const Registry& registry);
void fold_dequantized_weights(Graph& graph, const Registry& registry);

// half_precision.cpp
void compute_halves_in_float32(Graph& graph, const Registry& registry);

// simplify.cpp
void simplify(Graph& graph, const Registry& registry);

// channel_affine.cpp
void split_batch_norms(Graph& graph, const Registry& registry);
void fold_into_convolutions(Graph& graph, const Registry& registry);

// fuse_functions.cpp
void fuse_gelu(Graph& graph, const Registry& registry);
void fuse_swish(Graph& graph, const Registry& registry);
void fuse_softmax(Graph& graph, const Registry& registry);
void fuse_layer_norms(Graph& graph, const Registry& registry);

// fuse_attention.cpp
void fuse_attention(Graph& graph, const Registry& registry);

// integer_products.cpp
void use_integer_products(Graph& graph, const Registry& registry);
// For a fused product: whether it gives float32, so that further steps can join it.
bool has_float_result(const Node& product);

// requantize.cpp
void absorb_quantizers(Graph& graph, const Registry& registry);

// low_bit_weights.cpp
void keep_weights_low_bit(Graph& graph, const Registry& registry);

// layout.cpp
void use_channels_last(Graph& graph, const Registry& registry);

// after_steps.cpp
void fuse_biases(Graph& graph, const Registry& registry);
void fuse_residuals(Graph& graph, const Registry& registry);
void fuse_activations(Graph& graph, const Registry& registry);
std::optional<kernels::Activation> activation_of(const Node& node, const Registry& registry);

}  // namespace loadstone::passes
