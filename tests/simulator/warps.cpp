// The instructions of a warp. Which lane holds which element is written element by element, as NVIDIA's manual of PTX
// has it, and not in words, as the kernels think of it.
#include "simulator/warps.h"

#include <immintrin.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace simulator {
namespace {

// Element `index` of the fragment in these registers, the lowest bits first.
template <WarpInstruction kInstruction>
double element_of(const unsigned* registers, unsigned index) {
  using enum WarpInstruction;
  if constexpr (kInstruction == MmaTf32) {
    return std::bit_cast<float>(registers[index] & 0xFFFFE000);
  } else if constexpr (kInstruction == MmaBytes16 || kInstruction == MmaBytes32) {
    return static_cast<int8_t>(registers[index / 4] >> 8 * (index % 4));
  } else {
    const auto code = static_cast<uint16_t>(registers[index / 2] >> 16 * (index % 2));
    return kInstruction == MmaBfloats16 ? std::bit_cast<float>(uint32_t{code} << 16) : _cvtsh_ss(code);
  }
}

// The units cut their sums short. They lose a little more than this, since they cut each term.
unsigned toward_zero(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::bit_cast<unsigned>(nearest) - (std::abs(nearest) > std::abs(sum) && std::isfinite(nearest) ? 1 : 0);
}

// A register has `kPacked` neighbours along the depth. The four lanes of a group have one row or column between them.
template <WarpInstruction kInstruction, unsigned kRows, unsigned kDepth, unsigned kPacked>
void multiply(const Warp& warp) {
  double left[kRows][kDepth], right[kDepth][8], sums[kRows][8] = {};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const unsigned group = lane / 4, first = lane % 4 * kPacked;
#pragma GCC unroll 16
    for (unsigned i = 0; i < kRows * kDepth / kWarpSize; ++i) {
      const unsigned row = group + i / kPacked % 2 * 8, step = first + i % kPacked + i / (2 * kPacked) * 4 * kPacked;
      left[row][step] = element_of<kInstruction>(warp[lane]->left, i);
    }
#pragma GCC unroll 8
    for (unsigned i = 0; i < kDepth * 8 / kWarpSize; ++i)
      right[first + i % kPacked + i / kPacked * 4 * kPacked][group] = element_of<kInstruction>(warp[lane]->right, i);
  }
  for (unsigned step = 0; step < kDepth; ++step) {
    for (unsigned row = 0; row < kRows; ++row) {
#pragma GCC unroll 8
      for (unsigned column = 0; column < 8; ++column) sums[row][column] += left[row][step] * right[step][column];
    }
  }
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    for (unsigned i = 0; i < kRows / 4; ++i) {
      const double sum = sums[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
      unsigned& own = warp[lane]->sums[i];
      own = kPacked == 4 ? own + static_cast<unsigned>(static_cast<int>(sum))
                         : toward_zero(std::bit_cast<float>(own) + sum);
    }
  }
}

// Lanes 8m to 8m + 7 name the rows of matrix m.
bool load_matrices(const Warp& warp, bool is_transposed) {
  uint16_t rows[kWarpSize][8];
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    if (reinterpret_cast<uintptr_t>(warp[lane]->address) % sizeof rows[0] != 0) return false;
    std::memcpy(rows[lane], warp[lane]->address, sizeof rows[0]);
  }
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    for (unsigned matrix = 0; matrix < 4; ++matrix) {
      const auto element = [&](unsigned column) -> unsigned {
        return is_transposed ? rows[8 * matrix + column][lane / 4] : rows[8 * matrix + lane / 4][column];
      };
      warp[lane]->sums[matrix] = element(lane % 4 * 2) | element(lane % 4 * 2 + 1) << 16;
    }
  }
  return true;
}

}  // namespace

bool execute(WarpInstruction instruction, const Warp& warp) {
  using enum WarpInstruction;
  switch (instruction) {
    case LoadMatrices:
    case LoadTransposed: return load_matrices(warp, instruction == LoadTransposed);
    case MmaHalves8: multiply<MmaHalves8, 16, 8, 2>(warp); break;
    case MmaHalves16: multiply<MmaHalves16, 16, 16, 2>(warp); break;
    case MmaBfloats16: multiply<MmaBfloats16, 16, 16, 2>(warp); break;
    case MmaTf32: multiply<MmaTf32, 16, 8, 1>(warp); break;
    case MmaBytes16: multiply<MmaBytes16, 8, 16, 4>(warp); break;
    case MmaBytes32: multiply<MmaBytes32, 16, 32, 4>(warp); break;
    default:
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        warp[lane]->sums[0] = warp[(lane ^ warp[lane]->right[0]) % kWarpSize]->left[0];
  }
  return true;
}

}  // namespace simulator
