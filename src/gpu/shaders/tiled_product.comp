// Matrix products and convolutions. A workgroup computes a tile of the output from slices of both factors in shared
// memory, and fetches the next slices meanwhile. A convolution reads its windows from the image.
#include "common.glsl"
#include "product.glsl"

SIZE(3, kThreadsAcross, 16)
// Each thread sums this many blocks of 4 x 4.
SIZE(4, kBlocksDown, 1)
SIZE(5, kBlocksAcross, 1)
// Where the sum of the earlier runs waits. Otherwise it is in the output, which must then be float32.
SPECIALIZED(6, bool, kSumsInRegisters, false)

CONSTANT int kThreadsDown = kThreads / kThreadsAcross;
CONSTANT int kQuadsDown = kThreadsDown * kBlocksDown;
CONSTANT int kQuadsAcross = kThreadsAcross * kBlocksAcross;
CONSTANT int kLeftLoads = kQuadsDown * kProductDepthTile / kThreads;
CONSTANT int kRightLoads = (kQuadsAcross * kProductDepthTile + kThreads - 1) / kThreads;
// The spare quad spreads the writes over the memory's banks.
CONSTANT int kLeftStep = kQuadsDown + 1;

shared vec4 left_slice[kProductDepthTile * kLeftStep];
shared vec4 right_slice[kProductDepthTile * kQuadsAcross];
shared ivec4 row_places[4 * kQuadsDown];

ivec4 starts;
int first_row, first_column;
vec4 next_left[kLeftLoads];
vec4 next_right[kRightLoads];
int down, across;
mat4 sums[kBlocksDown * kBlocksAcross];

void fetch_left(int first_k) {
  const int k = first_k + thread_number() % kProductDepthTile;
  const ivec3 reach = split_depth(k) * ivec3(p.window.taps.zw, 1);
  const int offset = sum_of(reach * p.window.input_steps.yzw);
  UNROLL for (int load = 0; load < kLeftLoads; ++load) {
    const int row = 4 * ((load * kThreads + thread_number()) / kProductDepthTile);
    vec4 quad = vec4(0);
    UNROLL for (int i = 0; i < 4; ++i) {
      const ivec4 place = row_places[row + i];
      if (is_in_image(place.xy + reach.xy) && k < p.depth) quad[i] = left(place.z + offset);
    }
    next_left[load] = quad;
  }
}

void fetch_right(int first_k) {
  UNROLL for (int load = 0; load < kRightLoads; ++load) {
    const int slot = load * kThreads + thread_number();
    const int k = first_k + slot / kQuadsAcross;
    const int column = first_column + 4 * (slot % kQuadsAcross);
    next_right[load] = vec4(0);
    if (k < min(p.depth, first_k + kProductDepthTile) && column < p.columns) {
      if (kForm == kNibbleQuads) {
        const Nibbles nibbles = nibbles_at(k, column);
        note(nibbles);
        next_right[load] = decoded(nibbles, k);
      } else {
        next_right[load] = right_quad(starts.z + sum_of(split_depth(k) * p.window.filter_steps.xyz), column);
      }
    }
  }
}

void publish_slices() {
  UNROLL for (int load = 0; load < kLeftLoads; ++load) {
    const int slot = load * kThreads + thread_number();
    left_slice[slot % kProductDepthTile * kLeftStep + slot / kProductDepthTile] = next_left[load];
    note(kLeft, next_left[load]);
  }
  UNROLL for (int load = 0; load < kRightLoads; ++load) {
    const int slot = load * kThreads + thread_number();
    if (slot < kProductDepthTile * kQuadsAcross) right_slice[slot] = next_right[load];
    if (kForm != kNibbleQuads) note(kRight, next_right[load]);
  }
}

void sum_run(int first, int end) {
  UNROLL for (int block = 0; block < kBlocksDown * kBlocksAcross; ++block) sums[block] = mat4(0);
  for (int first_k = first; first_k < end; first_k += kProductDepthTile) {
    publish_slices();
    barrier();
    fetch_left(first_k + kProductDepthTile);
    fetch_right(first_k + kProductDepthTile);
    for (int k = 0; k < kProductDepthTile; ++k) {
      UNROLL for (int block = 0; block < kBlocksDown * kBlocksAcross; ++block) {
        sums[block] += outerProduct(right_slice[k * kQuadsAcross + block % kBlocksAcross * kThreadsAcross + across],
                                    left_slice[k * kLeftStep + block / kBlocksAcross * kThreadsDown + down]);
      }
    }
    barrier();
  }
}

// Unless it is the first, the output holds the sum of the earlier runs. The sums shift through one register, so that the epilogue's code is
// not repeated for each element.
void store_run(bool is_first, bool is_last) {
  DONT_UNROLL for (int block = 0; block < kBlocksDown * kBlocksAcross; ++block) {
    const int row = 4 * (block / kBlocksAcross * kThreadsDown + down);
    const int column = first_column + 4 * (block % kBlocksAcross * kThreadsAcross + across);
    mat4 rest = sums[0];
    UNROLL for (int i = 1; i < kBlocksDown * kBlocksAcross; ++i) sums[i - 1] = sums[i];
    DONT_UNROLL for (int i = row; i < min(row + 4, p.rows - first_row); ++i) {
      const ivec4 place = row_places[i];
      vec4 quad = rest[0];
      DONT_UNROLL for (int j = column; j < min(column + 4, p.columns); ++j, quad = quad.yzwx) {
        const float sum = is_first ? quad.x : uintBitsToFloat(output_words[output_index(place, j)]) + quad.x;
        if (is_last) {
          finish(is_doubtful(sum, starts, j) ? narrow(plain_sum(starts, place, j, 0, p.depth)) : sum, starts, place, j);
        } else {
          output_words[output_index(place, j)] = floatBitsToUint(sum);
        }
      }
      rest = mat4(rest[1], rest[2], rest[3], rest[0]);
    }
  }
}

void main() {
  const int tiles_across = ceil_div(p.columns, 4 * kQuadsAcross);
  const int tiles_down = ceil_div(p.rows, 4 * kQuadsDown);
  starts = starts_of(group_number() / tiles_across / tiles_down);
  first_row = group_number() / tiles_across % tiles_down * 4 * kQuadsDown;
  first_column = group_number() % tiles_across * 4 * kQuadsAcross;
  down = thread_number() / kThreadsAcross;
  across = thread_number() % kThreadsAcross;
  // Rows beyond the last repeat it, and are not stored.
  if (thread_number() < 4 * kQuadsDown)
    row_places[thread_number()] = place_of(starts, min(first_row + thread_number(), p.rows - 1));
  start_extremes();
  barrier();

  fetch_left(0);
  fetch_right(0);
  mat4 earlier[kBlocksDown * kBlocksAcross];
  UNROLL for (int block = 0; block < kBlocksDown * kBlocksAcross; ++block) earlier[block] = mat4(0);
  for (int first = 0; first < max(p.depth, 1); first += kLongestRun) {
    const int end = min(first + kLongestRun, p.depth);
    sum_run(first, end);
    share_extremes();
    barrier();
    if (kSumsInRegisters) {
      UNROLL for (int block = 0; block < kBlocksDown * kBlocksAcross; ++block)
        sums[block] = earlier[block] += sums[block];
    }
    if (!kSumsInRegisters || end == p.depth) store_run(kSumsInRegisters || first == 0, end == p.depth);
  }
}
