// Each of these is defined in the file of its name, and adds that file's operators.
#pragma once

#include "ops/registry.h"

namespace loadstone {

// attention/
void register_fused_attention(Registry& registry);
void register_group_query_attention(Registry& registry);
void register_linear_attention(Registry& registry);
void register_multi_head_attention(Registry& registry);
void register_packed_attention(Registry& registry);
void register_packed_states(Registry& registry);
void register_rotary_embedding(Registry& registry);
void register_sparse_attention(Registry& registry);
void register_standard_attention(Registry& registry);

// elementwise/
void register_activations(Registry& registry);
void register_arithmetic(Registry& registry);
void register_bitwise(Registry& registry);
void register_cast(Registry& registry);
void register_chain(Registry& registry);
void register_logic(Registry& registry);
void register_math(Registry& registry);

// flow/
void register_containers(Registry& registry);
void register_control_flow(Registry& registry);
void register_scan(Registry& registry);

// generation/
void register_decoding_steps(Registry& registry);
void register_searches(Registry& registry);

// image/
void register_image_decoder(Registry& registry);
void register_regions(Registry& registry);
void register_suppression(Registry& registry);
void register_resize(Registry& registry);
void register_sampling(Registry& registry);
void register_unfolding(Registry& registry);

// math/
void register_einsum(Registry& registry);
void register_linear_algebra(Registry& registry);
void register_signal(Registry& registry);
void register_sparse_product(Registry& registry);

// ml/
void register_encoders(Registry& registry);
void register_features(Registry& registry);
void register_linear_models(Registry& registry);
void register_maps(Registry& registry);
void register_trees(Registry& registry);

// nn/
void register_attention_lstm(Registry& registry);
void register_blocked_layout(Registry& registry);
void register_channel_norm(Registry& registry);
void register_convolution(Registry& registry);
void register_experts(Registry& registry);
void register_fused_forms(Registry& registry);
void register_gates(Registry& registry);
void register_layer_norm(Registry& registry);
void register_losses(Registry& registry);
void register_matmul(Registry& registry);
void register_norm_factors(Registry& registry);
void register_pooling(Registry& registry);
void register_recurrent(Registry& registry);
void register_reductions(Registry& registry);
void register_softmax(Registry& registry);
void register_transposed_convolution(Registry& registry);

// quantized/
void register_byte_functions(Registry& registry);
void register_decoded_weights(Registry& registry);
void register_gguf_blocks(Registry& registry);
void register_integer_convolution(Registry& registry);
void register_integer_matmul(Registry& registry);
void register_low_bit_weights(Registry& registry);
void register_packed_codes(Registry& registry);
void register_quantize_linear(Registry& registry);

// tensor/
void register_concat(Registry& registry);
void register_cumulative(Registry& registry);
void register_early_forms(Registry& registry);
void register_gather(Registry& registry);
void register_generators(Registry& registry);
void register_ordering(Registry& registry);
void register_pad(Registry& registry);
void register_patterns(Registry& registry);
void register_random(Registry& registry);
void register_rearrange(Registry& registry);
void register_reshape(Registry& registry);
void register_scatter(Registry& registry);
void register_selection(Registry& registry);

// text/
void register_ngram_hashes(Registry& registry);
void register_string_operators(Registry& registry);
void register_vectorizers(Registry& registry);

}  // namespace loadstone
