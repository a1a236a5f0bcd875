// What src/gpu/shaders/matrix_attention.comp needs, on NVIDIA's matrix units. A product's sums lie as the next one's
// left factor must, so the scores never leave the registers.

// Wide heads leave registers for only half as many keys. The widest leave none for the queries, which then keep lines
// of their own.
static constexpr int kKeyTile = kMostSteps <= 4 ? 64 : 32;
static constexpr int kFirstQueryLine = kMostSteps <= 8 ? 0 : 2 * kKeyTile;
static constexpr int kSpillStep = kAttentionTile / 4 + 2;

shared uvec4 lines[(2 * kKeyTile + kFirstQueryLine) * kLineStep];

uvec4 query_steps[kMostSteps];
vec4 scores[kKeyTile / 8];
uvec4 rounded_weights[kKeyTile / 16];
vec4 sum_decays;
vec4 sums[2 * kMostSteps];
vec4 weight_totals;

void put_chunk(int line, int chunk, uvec4 words) { lines[line * kLineStep + chunk] = words; }

uvec4 load_queries(int step) {
  const int lane = thread_number() % 32, line = kFirstQueryLine + thread_number() / 32 * 16 + lane % 16;
  return load_matrices((&lines[line * kLineStep + lane / 16])[2 * step]);
}

void take_queries() {
  UNROLL for (int step = 0; step < kMostSteps; ++step) {
    if (kFirstQueryLine == 0 && step < kDepthSteps) query_steps[step] = load_queries(step);
    sums[2 * step] = sums[2 * step + 1] = 0;
  }
  weight_totals = 0;
}

void multiply_keys() {
  const int lane = thread_number() % 32;
  const uvec4* first = &lines[(lane / 16 * 8 + lane % 8) * kLineStep + lane / 8 % 2];
  UNROLL for (int i = 0; i < kKeyTile / 8; ++i) scores[i] = 0;
  UNROLL for (int step = 0; step < kMostSteps; ++step) {
    if (step >= kDepthSteps) continue;
    const uvec4 left = kFirstQueryLine == 0 ? query_steps[step] : load_queries(step);
    UNROLL for (int i = 0; i < kKeyTile / 16; ++i) {
      const uvec4 right = load_matrices(first[16 * i * kLineStep + 2 * step]);
      scores[2 * i] = multiply_half_matrices(scores[2 * i], left, right.xy);
      scores[2 * i + 1] = multiply_half_matrices(scores[2 * i + 1], left, right.zw);
    }
  }
}

void offer_weights(vec2 decays) {
  sum_decays = decays.xxyy;
  UNROLL for (int i = 0; i < kKeyTile / 16; ++i)
    rounded_weights[i] = uvec4(codes_of_floats(kFloat16, scores[2 * i]), codes_of_floats(kFloat16, scores[2 * i + 1]));
}

// The units cut their sums short, so each tile's are made apart. A product with ones gives the total.
void add_values() {
  const int lane = thread_number() % 32;
  const uvec4* first = &lines[(kKeyTile + lane % 16) * kLineStep + lane / 16];
  vec4 total = 0;
  UNROLL for (int i = 0; i < kKeyTile / 16; ++i)
    total = multiply_half_matrices(total, rounded_weights[i], uvec2(0x3C003C00u));
  weight_totals = weight_totals * sum_decays + total;
  UNROLL for (int step = 0; step < kMostSteps; ++step) {
    if (step >= kWidthSteps) continue;
    vec4 runs[2] = {};
    UNROLL for (int i = 0; i < kKeyTile / 16; ++i) {
      const uvec4 right = load_transposed_matrices(first[16 * i * kLineStep + 2 * step]);
      runs[0] = multiply_half_matrices(runs[0], rounded_weights[i], right.xy);
      runs[1] = multiply_half_matrices(runs[1], rounded_weights[i], right.zw);
    }
    UNROLL for (int j = 0; j < 2; ++j) sums[2 * step + j] = sums[2 * step + j] * sum_decays + runs[j];
  }
}

vec2 total_weights() { return weight_totals.xz; }

void spill_sums(int tile) {
  vec2* pairs = reinterpret_cast<vec2*>(&lines[own_query(0) * kSpillStep]) + thread_number() % 4;
  UNROLL for (int j = 0; j < 2 * kMostSteps; ++j) {
    if (j / 4 != tile || j >= 2 * kWidthSteps) continue;
    pairs[j % 4 * 4] = sums[j].xy;
    pairs[j % 4 * 4 + 16 * kSpillStep] = sums[j].zw;
  }
}

vec4 spilled_quad(int query, int quad) { return uintBitsToFloat(lines[query * kSpillStep + quad]); }
