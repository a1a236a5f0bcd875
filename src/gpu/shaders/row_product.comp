// A matrix product of few rows, whose time goes into reading the right matrix. A workgroup takes a few columns of one
// row, and its threads share the depth.
#include "common.glsl"
#include "product.glsl"

CONSTANT int kQuads = kFewRowsColumns / 4;
CONSTANT int kShares = kThreads / kQuads;
CONSTANT int kPlainShares = kThreads / kFewRowsColumns;

shared vec4 shares[kThreads];
shared Wide plain_shares[kThreads];

void main() {
  // The rows of one set of columns are neighbours, so that they find the weights in cache.
  const int tiles = ceil_div(p.columns, kFewRowsColumns);
  const int row = group_number() % p.rows;
  const int first_column = group_number() / p.rows % tiles * kFewRowsColumns;
  const ivec4 starts = starts_of(group_number() / p.rows / tiles);
  const int column = first_column + 4 * (thread_number() % kQuads);
  const ivec4 place = place_of(starts, row);
  start_extremes();
  barrier();

  vec4 sum = vec4(0);
  for (int first = thread_number() / kQuads * 8; first < p.depth && column < p.columns; first += 8 * kShares) {
    Nibbles nibbles;
    if (kForm == kNibbleQuads) note(nibbles = nibbles_at(first, column));
    // Summing eight terms apart shortens the run of additions.
    vec4 eight = vec4(0);
    UNROLL for (int i = 0; i < 8; ++i) {
      const int k = min(first + i, p.depth - 1);
      const float factor = left(place.z + k * p.window.input_steps.w);
      const vec4 weights =
          kForm == kNibbleQuads ? decoded(nibbles, i) : right_quad(starts.z + k * p.window.filter_steps.z, column);
      note(kLeft, factor);
      if (kForm != kNibbleQuads) note(kRight, weights);
      eight += first + i < p.depth ? factor * weights : vec4(0);
    }
    sum += eight;
  }
  shares[thread_number()] = sum;
  share_extremes();
  barrier();

  // Several threads find each column's total, so that they can share its depth again if it is in doubt.
  const int own = thread_number() % kFewRowsColumns, own_column = first_column + own;
  float total = 0;
  for (int share = 0; share < kShares; ++share) total += shares[share * kQuads + own / 4][own % 4];
  const bool is_redone = own_column < p.columns && is_doubtful(total, starts, own_column);
  if (is_redone) {
    const int length = ceil_div(p.depth, kPlainShares), first = thread_number() / kFewRowsColumns * length;
    plain_shares[thread_number()] = plain_sum(starts, place, own_column, first, min(first + length, p.depth));
  }
  barrier();

  if (thread_number() >= kFewRowsColumns || own_column >= p.columns) return;
  if (is_redone) {
    Wide plain = plain_shares[own];
    for (int share = 1; share < kPlainShares; ++share) plain = plus(plain, plain_shares[share * kFewRowsColumns + own]);
    total = narrow(plain);
  }
  finish(total, starts, place, own_column);
}
