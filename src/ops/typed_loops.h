// Brings tensors of any type and layout to the typed kernels, which take dense runs.
#pragma once

#include <span>

#include "base/narrow_float.h"
#include "kernels/typed_table.h"
#include "loadstone/tensor.h"
#include "ops/strided_loop.h"

namespace loadstone {

// The loop's views are the inputs', and then that of the output, which is dense. An input that is broadcast is written
// out, a piece at a time. Calls body(each input's elements, the output's, their count).
void for_each_dense_run(const Threads& threads, const StridedLoop& loop, std::span<const Tensor* const> inputs,
                        Tensor& output, FunctionRef<void(const void* const*, void*, int64_t)> body);

// The kernels must have the operation for a's type.
void map_typed_pairs(const Threads& threads, const StridedLoop& loop, kernels::Pairwise operation, const Tensor& a,
                     const Tensor& b, Tensor& y);

// Returns false, having done nothing, if the kernels lack the function for x's type.
bool map_typed(const Threads& threads, kernels::Mapping function, const Tensor& x, Tensor& y, const void* parameters);
// The same, with parameters that are rounded to x's type, or held to its range.
bool map_typed(const Threads& threads, kernels::Mapping function, const Tensor& x, Tensor& y, double first = 0,
               double second = 0);

// `convert`, on a kernel where there is one.
void convert_quickly(const Tensor& source, Tensor& target, NarrowRounding rounding = {});
// The same on the threads, for types other than strings.
void convert_quickly(const Threads& threads, const Tensor& source, Tensor& target, NarrowRounding rounding = {});

}  // namespace loadstone
