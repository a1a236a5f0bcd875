// The one packed format, for the right side of every product.
//
// The matrix is cut into panels of `panel_width` columns, stored one after another, each row by row. The last
// panel is only as many whole vectors wide as it needs, and padded with zeros. A matrix of very few columns
// would be mostly padding, and is stored column by column instead. Elements keep the format that they have.
#pragma once

#include <cstdint>

#include "base/thread_pool.h"
#include "kernels/stored_floats.h"

namespace loadstone::kernels {

// A float matrix of `depth` rows and `columns` columns, as it lies in a tensor or a file.
struct MatrixSource {
  const void* data;  // May be unaligned.
  int64_t depth;
  int64_t columns;
  int64_t stride;           // Between the rows as they are stored.
  bool transposed = false;  // Stored as [columns][depth].
  // For a convolution's weights, which are transposed: their depth is stored as [channels][taps], and is packed as
  // [taps][channels].
  int64_t taps = 1;
  FloatFormat format = FloatFormat::Float32;  // Only float32 may be packed by columns, or multiplied unpacked.
};

// A quarter of the widest vector.
inline constexpr int64_t kMostLooseColumns = 4;
bool is_packed_by_columns(const KernelTable& kernels, int64_t depth, int64_t columns);

// In elements. For float32 it is whole cache lines, so that packed matrices can follow one another.
int64_t packed_size(const KernelTable& kernels, int64_t depth, int64_t columns);

// Where an element lies in the packed matrix.
int64_t packed_offset(const KernelTable& kernels, int64_t depth, int64_t columns, int64_t step, int64_t column);

// `packed` must be aligned to a cache line.
void pack(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, void* packed);
// The same, a few megabytes at a time. After each, `done` is told how many bytes of the source will not be read again.
void pack(const KernelTable& kernels, const Threads& threads, const MatrixSource& source, void* packed,
          FunctionRef<void(size_t bytes)> done);

}  // namespace loadstone::kernels
