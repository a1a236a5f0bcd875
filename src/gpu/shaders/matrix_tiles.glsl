// What the APIs' matrix engines share. A piece of the sums is 32 rows, which lie in order in shared memory.

// In units of 32.
SIZE(3, kBlocksDown, 2)
SIZE(4, kBlocksAcross, 2)

CONSTANT int kTileRows = 32 * kBlocksDown;
CONSTANT int kTileColumns = 32 * kBlocksAcross;
CONSTANT int kStages = 2;
CONSTANT int kPieces = kBlocksDown;
CONSTANT int kQuadsAcross = kTileColumns / 4;
CONSTANT int kPieceQuads = 32 * kQuadsAcross / kThreads;
// In quads. The spare ones spread the rows over the memory's banks.
CONSTANT int kPieceStep = kQuadsAcross + 2;

ivec2 quad_place(int piece, int i) {
  return ivec2(32 * piece + i * (kThreads / kQuadsAcross) + thread_number() / kQuadsAcross,
               4 * (thread_number() % kQuadsAcross));
}

int index_of_spilled(int i) { return quad_place(0, i).x * kPieceStep + quad_place(0, i).y / 4; }
