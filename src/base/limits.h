// What a model or a tensor file may bring. docs/reliability.md states each limit, and what real files need.
#pragma once

#include <cstdint>

namespace loadstone::limits {

// NumPy's own limit.
inline constexpr int64_t kRank = 64;

// Of graphs and function calls together. Each level takes stack in every stage.
inline constexpr int64_t kGraphDepth = 64;

// In all graphs, with each call of a function written out. A node takes about a kilobyte while the model loads.
inline constexpr int64_t kNodes = 1'000'000;

// What writing out the calls of functions may add to a file's size. Each call gets its own copy of the attributes.
inline constexpr int64_t kFunctionGrowthBytes = 128'000'000;

// The dense forms of all of a model's sparse tensors.
inline constexpr int64_t kSparseBytes = 2'000'000'000;

// What folding constants may add to the size of the weights, beyond what it takes to dequantize them.
inline constexpr int64_t kFoldingGrowthBytes = 128'000'000;

// Of an image that is decoded. A file of a few bytes can claim any size.
inline constexpr int64_t kImagePixels = 250'000'000;

// All the arrays of a .npz file, unless the file itself is larger.
inline constexpr int64_t kUnpackedBytes = 4'000'000'000;

}  // namespace loadstone::limits
