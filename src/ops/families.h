// Each of these is defined in the file of its name, and adds that file's operators.
#pragma once

#include "ops/registry.h"

namespace loadstone {

// elementwise/
void register_activations(Registry& registry);
void register_arithmetic(Registry& registry);
void register_cast(Registry& registry);
void register_logic(Registry& registry);
void register_math(Registry& registry);

// tensor/
void register_concat(Registry& registry);
void register_gather(Registry& registry);
void register_generators(Registry& registry);
void register_pad(Registry& registry);
void register_rearrange(Registry& registry);
void register_reshape(Registry& registry);

// nn/
void register_attention(Registry& registry);
void register_convolution(Registry& registry);
void register_matmul(Registry& registry);
void register_normalization(Registry& registry);
void register_pooling(Registry& registry);
void register_recurrent(Registry& registry);
void register_reductions(Registry& registry);
void register_softmax(Registry& registry);

// flow/
void register_containers(Registry& registry);
void register_control_flow(Registry& registry);
void register_scan(Registry& registry);

}  // namespace loadstone
