// Products whose left side is staged: each tile of rows is copied, a slice of the depth at a time, into the form that
// an instruction needs. Both sides are 32-bit words, each of four bytes or two bfloat16 numbers along the depth.
//
// A unit has the instruction. It says how many rows a tile has and how far apart they are staged, may `arrange` their
// words in place, and then does `multiply` once for each panel.
#pragma once

#include "kernels/simd/integer_epilogue.h"
#include "kernels/simd/tiles.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// A whole vector may be written at a slice's end. It also keeps the rows from sharing their cache sets.
inline constexpr int64_t kPaddedSliceWords = kSliceWords + 16;

struct StagedTile {
  int32_t* left;
  int64_t rows;
  int64_t words;
  bool accumulates;  // Add to the sums instead of replacing them.
};

// A slice of one panel. The rows of its sums are kMostStagedColumns apart.
struct StagedPanel {
  const int32_t* right;
  int64_t width;
  int32_t* sums;
  const uint8_t* word_order = nullptr;
};

// Calls body(tile, first row, first word, sums) for each slice of each tile, and then finish(first row, rows, sums).
template <class Unit, class Body, class Finish>
HWY_INLINE void for_each_slice(int64_t row_count, int64_t words, const Body& body, const Finish& finish) {
  alignas(64) int32_t left[Unit::kRows * Unit::kLeftStride];
  alignas(64) int32_t sums[Unit::kRows * kMostStagedColumns];
  for (int64_t row = 0; row < row_count; row += Unit::kRows) {
    const int64_t rows = HWY_MIN(row_count - row, Unit::kRows);
    for (int64_t word = 0; word == 0 || word < words; word += kSliceWords)
      body(StagedTile{left, rows, HWY_MIN(words - word, kSliceWords), word > 0}, row, word, sums);
    finish(row, rows, sums);
  }
}

template <class Body>
HWY_INLINE void for_each_panel(const void* panels, int64_t words, int64_t columns, int64_t first_word, int32_t* sums,
                               const Body& body) {
  for (int64_t column = 0; column < columns; column += kPanelWidth) {
    const int64_t width = HWY_MIN((columns - column + kLanes - 1) / kLanes * kLanes, kPanelWidth);
    body(StagedPanel{static_cast<const int32_t*>(panels) + column * words + first_word * width, width, sums + column});
  }
}

// For units that take several words in a step.
template <class Unit>
HWY_INLINE void pad_with_zeros(const StagedTile& tile, int64_t words) {
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t word = 0; word < words; word += kLanes)
      hn::StoreU(hn::Zero(kIntegerTag), kIntegerTag, tile.left + row * Unit::kLeftStride + tile.words + word);
  }
}

template <class Unit>
void multiply_staged_bytes(const IntegerPanelProduct& product) {
  const int64_t segment_words = (product.segment_depth + 3) / 4;
  const int64_t words = product.segment_count * segment_words;
  const auto multiply = [&](const StagedTile& tile, int64_t first_row, int64_t first_word, int32_t* sums) {
    for (int64_t done = 0, count = 0; done < tile.words; done += count) {
      const int64_t skipped = (first_word + done) % segment_words;
      const int64_t start = product.segments[(first_word + done) / segment_words] + 4 * skipped;
      count = HWY_MIN(segment_words - skipped, tile.words - done);
      for (int64_t row = 0; row < tile.rows; ++row) {
        const uint8_t* from = product.rows[first_row + row] + start;
        int32_t* to = tile.left + row * Unit::kLeftStride + done;
        int64_t i = 0;
        for (; i + kLanes <= count; i += kLanes) __builtin_memcpy(to + i, from + 4 * i, 4 * kLanes);
        // A masked load would be slower, and the compiler would make a call of a plain loop.
        if (i < count && i > 0) __builtin_memcpy(to + count - kLanes, from + 4 * (count - kLanes), 4 * kLanes);
        LOADSTONE_UNROLL
        for (int64_t part = kLanes / 2; part > 0; part /= 2) {
          if (count >= kLanes || (count & part) == 0) continue;
          __builtin_memcpy(to + i, from + 4 * i, static_cast<size_t>(4 * part));
          i += part;
        }
      }
    }
    Unit::arrange(tile);
    const auto order_bytes = [](int64_t count) { return count + 2 * ((count + kSliceWords - 1) / kSliceWords); };
    int64_t place = order_bytes(first_word);
    for_each_panel(product.panel, words, product.columns, first_word, sums, [&](StagedPanel panel) {
      if (product.word_orders != nullptr) panel.word_order = product.word_orders + place;
      place += order_bytes(words);
      Unit::multiply(tile, panel);
    });
  };
  for_each_slice<Unit>(product.row_count, words, multiply, [&](int64_t first_row, int64_t rows, const int32_t* sums) {
    finish_sums(product, first_row, rows, sums, kMostStagedColumns);
  });
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
