// What the attention kernels share. A view of heads is [batch][head][position][feature], with the features adjacent.
#pragma once

#include <optional>

#include "gpu/kernels/view.h"
#include "ops/attention/heads.h"

namespace loadstone::gpu {

inline constexpr int64_t kAllKeys = int64_t{1} << 29;

// softmax(queries x keys * scale + mask) x values.
struct AttentionArguments {
  // Each is a stack of matrices with a row for each position. All are broadcast to the output's stack.
  View queries, keys, values, output;
  std::optional<View> mask;
  bool mask_is_bool = false;
  std::optional<double> scale;  // By default, one over the root of the depth.
  float softcap = 0;
  // Two integers for each entry along the first axis: the position of its first query, which is added to the next two
  // members, and the number of its keys.
  std::optional<Memory> spans;
  // As in shader::AttentionParameters.
  int64_t first_key = -kAllKeys;
  int64_t end_key = kAllKeys;
  int64_t window = kAllKeys;
  float empty_result = 0;
};

void attend(KernelContext& context, const AttentionArguments& attention);

// For views of heads, with the rules of HeadAttention for shared heads and the mask, which is input `mask`.
void attend_by_head(KernelContext& context, AttentionArguments attention, int mask);

// As Heads::of.
View input_heads(KernelContext& context, int input, int64_t count);
View output_heads(KernelContext& context, int output, int64_t count);

// The input `past`, if it is given, and then `recent`. They are put in the output `present`, if that is wanted.
View with_past(KernelContext& context, int past, const View& recent, int present);

// Writes `recent` into the dense `present`, at each item's first position in `spans`. Unless `present` is the memory of
// the input `past`, the positions before come from there, and those after are zeros.
void append_to_cache(KernelContext& context, int past, const View& recent, const Memory& spans, const View& present);

struct RotaryArguments {
  Rotation rotation;
  int cosines;  // An input, with the sines after it.
  // A token's row in those tables is the sum of the steps and of its entry in `positions`.
  Shape position_steps = {0, 1};  // By item and token.
  std::optional<View> positions;  // [item][token]
};

void rotate(KernelContext& context, const View& input, const RotaryArguments& rotary, const View& output);

}  // namespace loadstone::gpu
