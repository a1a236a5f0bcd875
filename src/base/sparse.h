#pragma once

#include "base/function_ref.h"
#include "loadstone/value.h"

namespace loadstone {

// Checks types and shapes, and reads no index.
void require_fitting_parts(const SparseTensor& sparse);

// Calls `visit` with each value's number and its flat position in the dense tensor. Throws at an index that is out
// of range, and for a format other than Coo and Csr.
void for_each_entry(const SparseTensor& sparse, FunctionRef<void(int64_t entry, int64_t position)> visit);

// As Coo, with flat positions. The tensor must be on the host.
SparseTensor sparse_of(const Tensor& dense);

// The same sparse tensor, with each of its parts passed through `change`.
SparseTensor with_parts(SparseTensor sparse, FunctionRef<Tensor(const Tensor&)> change);

}  // namespace loadstone
