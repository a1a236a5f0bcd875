// The frame of every tiled product. A workgroup computes a tile of the output, over one part of the depth. It takes a
// stage of both factors at a time into shared memory, and fetches the next one while it multiplies.
//
// An engine does the arithmetic: plain_engine.glsl, or an API's matrix_engine.glsl. It has:
//
//   kTileRows, kTileColumns
//   kStages                             how many shared memory holds, 1 or 2
//   put_chunk(stage, line, chunk, x)    the lines are the rows, and then the columns
//   clear_sums(), multiply_stage(stage)
//   spill_sums(piece)                   puts one of kPieces pieces of the sums in the stages' place
//   spilled_quad(i)                     then gives one of the thread's kPieceQuads quads of it, as bits
//   quad_place(piece, i)                that quad's row and column in the tile

// Four neighbouring threads take a line's chunks.
CONSTANT int kLinesAtOnce = kThreads / kStageChunks;
CONSTANT int kLeftLoads = kTileRows / kLinesAtOnce;
CONSTANT int kRightLoads = (kTileColumns + kLinesAtOnce - 1) / kLinesAtOnce;

int product, part, first_row, first_column, first_k, end_k;
// Of the thread's lines. Those beyond the last repeat it, and are not stored.
ivec3 corners[kLeftLoads];
int columns[kRightLoads];
shared int output_starts[kTileRows];

int own_chunk() { return thread_number() % kStageChunks; }
int own_line(int load) { return load * kLinesAtOnce + thread_number() / kStageChunks; }
bool has_right_line(int load) { return kTileColumns >= kLinesAtOnce || own_line(load) < kTileColumns; }

// Workgroups that run together take a band of tiles, column by column, and so find each other's factors in the cache.
CONSTANT int kBandTiles = 8;

void find_tile() {
  const int across = ceil_div(p.columns, kTileColumns), down = ceil_div(p.rows, kTileRows);
  const int whole = group_number() / (across * down), tile = group_number() % (across * down);
  const int band = tile / (kBandTiles * across) * kBandTiles, in_band = tile - band * across;
  const int height = min(kBandTiles, down - band);
  first_row = (band + in_band % height) * kTileRows;
  first_column = in_band / height * kTileColumns;
  part = whole / p.products;
  product = whole % p.products;
  first_k = part * p.part_depth;
  end_k = min(first_k + p.part_depth, p.depth);
  find_product(product);
  UNROLL for (int load = 0; load < kLeftLoads; ++load)
    corners[load] = corner_of(min(first_row + own_line(load), p.rows - 1));
  UNROLL for (int load = 0; load < kRightLoads; ++load)
    columns[load] = min(first_column + own_line(load), p.columns - 1);
  if (thread_number() < kTileRows)
    output_starts[thread_number()] = output_start_of(min(first_row + thread_number(), p.rows - 1));
}
