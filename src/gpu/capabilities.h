// What sets one GPU apart from another, for the rules that choose a shader and its tiles.
#pragma once

#include <cstdint>

namespace loadstone::gpu {

// A faster way that not every device has. Each has a known case, and a plain way to fall back on.
enum Path : uint32_t {
  // Only Vulkan's devices may lack these three, so only they list them.
  kSubgroups = 1 << 0,
  kByteDots = 1 << 1,
  kHalfUnpacking = 1 << 2,  // No device promises that it is exact, so only its known case can tell.

  // On matrix units. Codes are the weights of MatMulNBits.
  kHalfProducts = 1 << 3,
  kHalfCodeProducts = 1 << 4,
  kHalfRowProducts = 1 << 5,
  kHalfCodeRowProducts = 1 << 6,
  kHalfAttention = 1 << 7,
  kBfloatProducts = 1 << 8,
  kTf32Products = 1 << 9,
  kSplitProducts = 1 << 10,  // Three TF32 products for one of float32.
  kByteProducts = 1 << 11,
};

using Paths = uint32_t;

inline constexpr Paths kBasicPaths = kSubgroups | kByteDots | kHalfUnpacking;
inline constexpr Paths kHalfPaths =
    kHalfProducts | kHalfCodeProducts | kHalfRowProducts | kHalfCodeRowProducts | kHalfAttention;
inline constexpr Paths kFloatPaths = kTf32Products | kSplitProducts;

struct Capabilities {
  Paths paths;
  int64_t cores;         // NVIDIA's multiprocessors, or AMD's compute units.
  int64_t shared_bytes;  // For a workgroup.
};

}  // namespace loadstone::gpu
