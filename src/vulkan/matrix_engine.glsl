// The engine of src/gpu/shaders/tiles.glsl on cooperative matrices. The subgroups stand in a grid, and each takes every
// so many matrices down and across.
#include "matrices.glsl"
#include "matrix_tiles.glsl"

const int kSubgroupsAcross = kSubgroups >= 16 ? 4 : kSubgroups >= 4 ? 2 : 1;
const int kSubgroupsDown = kSubgroups / kSubgroupsAcross;
const int kOwnDown = kTileRows / kMatrixRows / kSubgroupsDown;
const int kOwnAcross = kTileColumns / kMatrixColumns / kSubgroupsAcross;
// In pairs. The spare chunk spreads the lines over the memory's banks.
const int kLineStep = 2 * (kStageChunks + 1);
const int kStageSize = (kTileRows + kTileColumns) * kLineStep;

shared uvec2 stages[kStages * kStageSize];
SUM_MATRIX sums[kOwnDown * kOwnAcross];

int own_row(int i) { return (i * kSubgroupsDown + int(gl_SubgroupID) / kSubgroupsAcross) * kMatrixRows; }
int own_column(int j) { return (j * kSubgroupsAcross + int(gl_SubgroupID) % kSubgroupsAcross) * kMatrixColumns; }

void put_chunk(int stage, int line, int chunk, uvec4 words) {
  stages[stage * kStageSize + line * kLineStep + 2 * chunk] = words.xy;
  stages[stage * kStageSize + line * kLineStep + 2 * chunk + 1] = words.zw;
}

void clear_sums() {
  UNROLL for (int i = 0; i < kOwnDown * kOwnAcross; ++i) sums[i] = SUM_MATRIX(0);
}

void multiply_stage(int stage) {
  DONT_UNROLL for (int pair = 0; pair < 2 * kStageChunks; pair += kMatrixPairs) {
    const int first = stage * kStageSize + pair;
    RIGHT_MATRIX rights[kOwnAcross];
    UNROLL for (int j = 0; j < kOwnAcross; ++j)
      coopMatLoad(rights[j], stages, first + (kTileRows + own_column(j)) * kLineStep, kLineStep, kByColumns);
    UNROLL for (int i = 0; i < kOwnDown; ++i) {
      LEFT_MATRIX own;
      coopMatLoad(own, stages, first + own_row(i) * kLineStep, kLineStep, kByRows);
      UNROLL for (int j = 0; j < kOwnAcross; ++j)
        sums[i * kOwnAcross + j] = coopMatMulAdd(own, rights[j], sums[i * kOwnAcross + j]);
    }
  }
}

void spill_sums(int piece) {
  UNROLL for (int i = 0; i < kOwnDown; ++i) {
    if (own_row(i) / 32 != piece) continue;
    UNROLL for (int j = 0; j < kOwnAcross; ++j)
      coopMatStore(sums[i * kOwnAcross + j], stages, own_row(i) % 32 * 2 * kPieceStep + own_column(j) / 2,
                   2 * kPieceStep, kByRows);
  }
}

uvec4 spilled_quad(int i) { return uvec4(stages[2 * index_of_spilled(i)], stages[2 * index_of_spilled(i) + 1]); }
