// The engine of src/gpu/shaders/tiles.glsl on NVIDIA's matrix units. The four warps stand two by two. Of each 32 rows a
// warp has 16, and half of the columns.
#include "matrix_tiles.glsl"

#ifdef MULTIPLIES_BYTES
using Sums = ivec4;
#else
using Sums = vec4;
#endif

static constexpr int kStageSize = (kTileRows + kTileColumns) * kStageChunks;

shared uvec4 stages[kStages * kStageSize];
Sums sums[kBlocksDown][2 * kBlocksAcross];

// Any eight lines' chunks of one number then lie in different banks, with no memory to spare.
uvec4& chunk_at(int stage, int line, int chunk) {
  return stages[stage * kStageSize + line * kStageChunks + (chunk ^ line >> 1 & 3)];
}

void put_chunk(int stage, int line, int chunk, uvec4 words) { chunk_at(stage, line, chunk) = words; }

void clear_sums() {
  UNROLL for (int i = 0; i < kBlocksDown; ++i) {
    UNROLL for (int j = 0; j < 2 * kBlocksAcross; ++j) sums[i][j] = 0;
  }
}

Sums with_product(Sums earlier, uvec4 left, uvec2 right) {
#ifdef MULTIPLIES_BYTES
  return multiply_byte_matrices(earlier, left, right);
#else
#ifdef HAS_TF32
  if (kOperands == kBfloatOperands) return mma_m16n8k16_bf16(earlier, left, right);
  if (kOperands == kTf32Operands) return mma_m16n8k8_tf32(earlier, left, right);
  // The largest tile has no registers for the parts.
  if (kOperands == kSplitOperands && kBlocksAcross < 4) return earlier + split_product(left, right);
#endif
  return multiply_half_matrices(earlier, left, right);
#endif
}

// Two chunks make one instruction's depth, whatever their type.
void multiply_stage(int stage) {
  const int warp = thread_number() / 32, lane = thread_number() % 32;
  const int row = warp / 2 * 16 + lane % 16;
  const int column = kTileRows + warp % 2 * (kTileColumns / 2) + lane / 16 * 8 + lane % 8;
  UNROLL for (int chunk = 0; chunk < kStageChunks; chunk += 2) {
    uvec4 rights[kBlocksAcross];
    UNROLL for (int j = 0; j < kBlocksAcross; ++j)
      rights[j] = load_matrices((&chunk_at(stage, column, chunk + lane / 8 % 2))[16 * j * kStageChunks]);
    UNROLL for (int i = 0; i < kBlocksDown; ++i) {
      const uvec4 left = load_matrices((&chunk_at(stage, row, chunk + lane / 16))[32 * i * kStageChunks]);
      UNROLL for (int j = 0; j < kBlocksAcross; ++j) {
        sums[i][2 * j] = with_product(sums[i][2 * j], left, rights[j].xy);
        sums[i][2 * j + 1] = with_product(sums[i][2 * j + 1], left, rights[j].zw);
      }
    }
  }
}

void spill_sums(int piece) {
  const int warp = thread_number() / 32, lane = thread_number() % 32;
  uvec2* pairs =
      reinterpret_cast<uvec2*>(&stages[(warp / 2 * 16 + lane / 4) * kPieceStep + warp % 2 * (kQuadsAcross / 2)]);
  UNROLL for (int i = 0; i < kBlocksDown; ++i) {
    if (i != piece) continue;
    UNROLL for (int j = 0; j < 2 * kBlocksAcross; ++j) {
      const auto bits = __builtin_bit_cast(uvec4, sums[i][j]);
      pairs[4 * j + lane % 4] = bits.xy;
      pairs[4 * j + lane % 4 + 16 * kPieceStep] = bits.zw;
    }
  }
}

uvec4 spilled_quad(int i) { return stages[index_of_spilled(i)]; }
