// What the attention kernels share. A view of heads is [batch][head][position][feature], with the features adjacent.
#pragma once

#include <optional>

#include "ops/attention/heads.h"
#include "vulkan/kernels/view.h"

namespace loadstone::vulkan {

inline constexpr int64_t kAllKeys = int64_t{1} << 29;

// softmax(queries x keys * scale + mask) x values.
struct Attending {
  // Each is a stack of matrices with a row for each position. All are broadcast to the output's stack.
  View queries, keys, values, output;
  std::optional<View> mask;
  bool mask_is_bool = false;
  std::optional<double> scale;  // By default, one over the root of the depth.
  float softcap = 0;
  // As in shader::AttentionParameters.
  int64_t first_key = -kAllKeys;
  int64_t end_key = kAllKeys;
  int64_t window = kAllKeys;
  float unseeing = 0;
};

void attend(KernelContext& context, const Attending& attending);

// For views of heads, with the rules of HeadAttention for shared heads and the mask, which is input `mask`.
// That is for the whole batch, of which the views hold the items from `first_item`.
void attend_by_head(KernelContext& context, Attending attending, int mask, int64_t first_item = 0);

// As Heads::of.
View input_heads(KernelContext& context, int input, int64_t count);
View output_heads(KernelContext& context, int output, int64_t count);

// The input `past`, if it is given, and then `recent`. They are put in the output `present`, if that is wanted.
View with_past(KernelContext& context, int past, const View& recent, int present);

struct Rotating {
  Rotation rotation;
  int cosines;  // An input, with the sines after it.
  // A token's row in those tables is the sum of `first_position`, the steps, and its entry in the input `positions`.
  int64_t first_position = 0;
  Shape position_steps = {0, 1};  // By item and token.
  std::optional<View> positions;  // [item][token]
};

void rotate(KernelContext& context, const View& input, const Rotating& rotating, const View& output);

}  // namespace loadstone::vulkan
