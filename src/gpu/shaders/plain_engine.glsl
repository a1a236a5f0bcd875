// The engine of tiles.glsl for any device. The shader defines SUMS, a vector of four, and add_products().

SIZE(3, kThreadsAcross, 16)
// Each thread sums this many blocks of 4 x 4.
SIZE(4, kBlocksDown, 1)
SIZE(5, kBlocksAcross, 1)

CONSTANT int kThreadsDown = kThreads / kThreadsAcross;
CONSTANT int kTileRows = 4 * kBlocksDown * kThreadsDown;
CONSTANT int kTileColumns = 4 * kBlocksAcross * kThreadsAcross;
CONSTANT int kStages = 1;
CONSTANT int kPieces = kBlocksDown * kBlocksAcross;
CONSTANT int kPieceQuads = 4;
// The spare chunk spreads the lines over the memory's banks.
CONSTANT int kLineStep = kStageChunks + 1;
CONSTANT int kStageSize = (kTileRows + kTileColumns) * kLineStep;
CONSTANT int kPieceSize = kPieceQuads * kThreads;

shared uvec4 stages[kStageSize > kPieceSize ? kStageSize : kPieceSize];

// By block and row. The second is for kIsDeep, and has the sums of the earlier runs.
SUMS sums[kPieces * 4];
SUMS earlier_sums[kPieces * 4];
int stages_done;

// A thread's four columns lie apart, so that neighbouring threads read neighbouring lines.
void put_chunk(int stage, int line, int chunk, uvec4 words) {
  const int quad = (line - kTileRows) / 4;
  if (line >= kTileRows)
    line = kTileRows + (quad / kThreadsAcross * 4 + line % 4) * kThreadsAcross + quad % kThreadsAcross;
  stages[line * kLineStep + chunk] = words;
}

void clear_sums() {
  UNROLL for (int i = 0; i < kPieces * 4; ++i) sums[i] = earlier_sums[i] = SUMS(0);
  stages_done = 0;
}

ivec2 quad_place(int block, int row) {
  return ivec2((block / kBlocksAcross * 4 + row) * kThreadsDown + thread_number() / kThreadsAcross,
               4 * (block % kBlocksAcross * kThreadsAcross + thread_number() % kThreadsAcross));
}

void multiply_stage(int stage) {
  UNROLL for (int chunk = 0; chunk < kStageChunks; ++chunk) {
    UNROLL for (int block = 0; block < kPieces; ++block) {
      const int first = kTileRows + block % kBlocksAcross * 4 * kThreadsAcross + thread_number() % kThreadsAcross;
      uvec4 four[4];
      UNROLL for (int i = 0; i < 4; ++i) four[i] = stages[(first + i * kThreadsAcross) * kLineStep + chunk];
      UNROLL for (int row = 0; row < 4; ++row) {
        const uvec4 own = stages[quad_place(block, row).x * kLineStep + chunk];
        UNROLL for (int i = 0; i < 4; ++i) {
          const uvec4 others = uvec4(four[0][i], four[1][i], four[2][i], four[3][i]);
          sums[4 * block + row] = add_products(sums[4 * block + row], own[i], others);
        }
      }
    }
  }
  if (!has(kIsDeep) || ++stages_done % (kLongestRun / (4 * kStageChunks)) != 0) return;
  UNROLL for (int i = 0; i < kPieces * 4; ++i) {
    earlier_sums[i] += sums[i];
    sums[i] = SUMS(0);
  }
}

// Shared memory can be indexed in a loop, and registers cannot.
void spill_sums(int piece) {
  UNROLL for (int i = 0; i < kPieces * 4; ++i) {
    if (i / 4 == piece)
      stages[i % 4 * kThreads + thread_number()] = bits_of(has(kIsDeep) ? sums[i] + earlier_sums[i] : sums[i]);
  }
}

uvec4 spilled_quad(int i) { return stages[i * kThreads + thread_number()]; }
