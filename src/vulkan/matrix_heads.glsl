// What src/gpu/shaders/matrix_attention.comp needs, on cooperative matrices. Vulkan does not say which thread holds
// which element, so the scores and the weights pass through shared memory. The sums stay in their matrices.
#include "matrices.glsl"

const int kKeyTile = kAttentionTile, kFirstQueryLine = 0;
const int kSubgroupsDown = kSubgroups < kQueryTile / kMatrixRows ? kSubgroups : kQueryTile / kMatrixRows;
const int kSubgroupsAcross = kSubgroups / kSubgroupsDown;
const int kOwnDown = kQueryTile / kMatrixRows / kSubgroupsDown;
const int kOwnAcross = (16 * kWidthSteps / kMatrixColumns + kSubgroupsAcross - 1) / kSubgroupsAcross;
const int kQuerySteps = 16 * kDepthSteps / kMatrixDepth;
const int kWeightSteps = kKeyTile / kMatrixDepth;
// In pairs, and in words. Each has a spare chunk.
const int kSpillStep = kAttentionTile / 2 + 2, kWeightStep = kKeyTile / 2 + 4;

shared uvec2 lines[2 * kKeyTile * 2 * kLineStep];
shared uvec2 spilled[kQueryTile * kSpillStep];
shared uint rounded_weights[kQueryTile * kWeightStep];
shared float query_decays[kQueryTile];

LEFT_MATRIX query_matrices[kOwnDown * kQuerySteps];
SUM_MATRIX sums[kOwnDown * kOwnAcross];
vec4 scores[kKeyTile / 8];
vec2 own_totals;

int own_row(int i) { return (i * kSubgroupsDown + int(gl_SubgroupID) / kSubgroupsAcross) * kMatrixRows; }
int own_column(int j) { return (j * kSubgroupsAcross + int(gl_SubgroupID) % kSubgroupsAcross) * kMatrixColumns; }

void put_chunk(int line, int chunk, uvec4 words) {
  lines[2 * (line * kLineStep + chunk)] = words.xy;
  lines[2 * (line * kLineStep + chunk) + 1] = words.zw;
}

void take_queries() {
  UNROLL for (int i = 0; i < kOwnDown * kQuerySteps; ++i) {
    const int first = 2 * own_row(i / kQuerySteps) * kLineStep + i % kQuerySteps * kMatrixPairs;
    coopMatLoad(query_matrices[i], lines, first, 2 * kLineStep, kByRows);
  }
  UNROLL for (int i = 0; i < kOwnDown * kOwnAcross; ++i) sums[i] = SUM_MATRIX(0);
  own_totals = vec2(0);
}

void multiply_keys() {
  for (int key = own_column(0); key < kKeyTile; key += kSubgroupsAcross * kMatrixColumns) {
    UNROLL for (int i = 0; i < kOwnDown; ++i) {
      SUM_MATRIX products = SUM_MATRIX(0);
      UNROLL for (int step = 0; step < kQuerySteps; ++step) {
        RIGHT_MATRIX right;
        coopMatLoad(right, lines, 2 * key * kLineStep + step * kMatrixPairs, 2 * kLineStep, kByColumns);
        products = coopMatMulAdd(query_matrices[i * kQuerySteps + step], right, products);
      }
      coopMatStore(products, spilled, own_row(i) * kSpillStep + key / 2, kSpillStep, kByRows);
    }
  }
  barrier();
  UNROLL for (int i = 0; i < kKeyTile / 8; ++i) {
    const int pair = 4 * i + thread_number() % 4;
    scores[i] =
        uintBitsToFloat(uvec4(spilled[own_query(0) * kSpillStep + pair], spilled[own_query(1) * kSpillStep + pair]));
  }
}

void offer_weights(vec2 decays) {
  own_totals *= decays;
  UNROLL for (int which = 0; which < 2; ++which) {
    if (thread_number() % 4 == 0) query_decays[own_query(which)] = decays[which];
    UNROLL for (int i = 0; i < kKeyTile / 8; ++i) {
      const uint word = codes_of_floats(kFloat16, which == 0 ? scores[i].xy : scores[i].zw);
      rounded_weights[own_query(which) * kWeightStep + 4 * i + thread_number() % 4] = word;
      own_totals[which] += floats_of_codes(kFloat16, word).x + floats_of_codes(kFloat16, word).y;
    }
  }
}

// The units may cut their sums short, so each tile's are made apart.
void add_values() {
  UNROLL for (int i = 0; i < kOwnDown; ++i) {
    // With no step between its columns, each is the decays.
    SUM_MATRIX decays;
    coopMatLoad(decays, query_decays, own_row(i), 0, kByColumns);
    LEFT_MATRIX weights[kWeightSteps];
    UNROLL for (int step = 0; step < kWeightSteps; ++step)
      coopMatLoad(weights[step], rounded_weights, own_row(i) * kWeightStep + 2 * step * kMatrixPairs, kWeightStep,
                  kByRows);
    UNROLL for (int j = 0; j < kOwnAcross; ++j) {
      if (own_column(j) >= 16 * kWidthSteps) continue;
      SUM_MATRIX run = SUM_MATRIX(0);
      UNROLL for (int step = 0; step < kWeightSteps; ++step) {
        RIGHT_MATRIX right;
        coopMatLoad(right, lines, 2 * (kKeyTile + step * kMatrixDepth) * kLineStep + own_column(j) / 4, 2 * kLineStep,
                    kByRows);
        run = coopMatMulAdd(weights[step], right, run);
      }
      sums[i * kOwnAcross + j] = sums[i * kOwnAcross + j] * decays + run;
    }
  }
}

vec2 total_weights() { return vec2(sum_of_lanes(own_totals.x, 4), sum_of_lanes(own_totals.y, 4)); }

void spill_sums(int tile) {
  UNROLL for (int i = 0; i < kOwnDown * kOwnAcross; ++i) {
    const int column = own_column(i % kOwnAcross);
    if (column / kAttentionTile == tile)
      coopMatStore(sums[i], spilled, own_row(i / kOwnAcross) * kSpillStep + column % kAttentionTile / 2, kSpillStep,
                   kByRows);
  }
}

vec4 spilled_quad(int query, int quad) {
  return uintBitsToFloat(uvec4(spilled[query * kSpillStep + 2 * quad], spilled[query * kSpillStep + 2 * quad + 1]));
}
