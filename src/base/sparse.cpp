#include "base/sparse.h"

#include "base/copy.h"
#include "base/format.h"
#include "base/type_set.h"

namespace loadstone {
namespace {

using SparseFormat = SparseTensor::Format;

bool has_fitting_indices(const SparseTensor& sparse) {
  const auto& [format, shape, values, indices, row_starts] = sparse;
  if (format == SparseFormat::Undefined) return true;
  if (format == SparseFormat::Block) {
    if (indices.type() != ElementType::Int32) return false;
    return values.size() == 0
               ? indices.size() == 0
               : values.rank() >= 3 && indices.shape() == Shape{2, values.shape().product(2, values.rank())};
  }
  if (values.rank() != 1 || indices.type() != ElementType::Int64 || row_starts.type() != ElementType::Int64)
    return false;
  if (format == SparseFormat::Coo)
    return indices.shape() == values.shape() || indices.shape() == Shape{values.size(), shape.rank()};
  return format == SparseFormat::Csr && shape.rank() == 2 && indices.shape() == values.shape() &&
         (row_starts.size() - 1 == shape[0] || (row_starts.size() == 0 && values.size() == 0));
}

int64_t checked_sparse_index(int64_t index, int64_t bound, const SparseTensor& sparse) {
  if (index < 0 || index >= bound) fail_argument("a sparse tensor of shape {} has the index {}.", sparse.shape, index);
  return index;
}

void for_each_entry_by_row(const SparseTensor& sparse, FunctionRef<void(int64_t, int64_t)> visit) {
  const std::span starts = sparse.row_starts.elements<int64_t>();
  if (starts.empty()) return;
  if (starts.front() != 0 || starts.back() != sparse.values.size() || !std::ranges::is_sorted(starts))
    fail_argument("the starts of a sparse tensor's rows must rise from 0 to its {} values.", sparse.values.size());
  const int64_t width = sparse.shape[1];
  for (int64_t row = 0, entry = 0; entry < sparse.values.size(); ++entry) {
    while (entry >= starts[row + 1]) ++row;
    visit(entry, row * width + checked_sparse_index(sparse.indices.data<int64_t>()[entry], width, sparse));
  }
}

}  // namespace

void require_fitting_parts(const SparseTensor& sparse) {
  if (sparse.values.type() == ElementType::Undefined || bits_of(sparse.values.type()) < 8)
    fail_argument("the values of a sparse tensor cannot be {}.", sparse.values.type());
  // The count throws if it is more than a position can hold.
  if (std::ranges::any_of(sparse.shape, [](int64_t size) { return size < 0; }) || sparse.shape.element_count() < 0)
    fail_argument("a sparse tensor cannot have the shape {}.", sparse.shape);
  if (has_fitting_indices(sparse)) return;
  fail_argument("a sparse tensor of shape {} has values of {} and indices of {}{}, which do not fit.", sparse.shape,
                sparse.values, sparse.indices,
                sparse.format == SparseFormat::Csr ? message(" and {}", sparse.row_starts) : "");
}

void for_each_entry(const SparseTensor& sparse, FunctionRef<void(int64_t, int64_t)> visit) {
  if (sparse.format == SparseFormat::Csr) return for_each_entry_by_row(sparse, visit);
  if (sparse.format != SparseFormat::Coo) fail_argument("the sparse tensor must be in the COO or the CSR format.");
  const Shape bounds = sparse.indices.rank() == 2 ? sparse.shape : Shape{sparse.shape.element_count()};
  const auto* index = sparse.indices.data<int64_t>();
  for (int64_t entry = 0; entry < sparse.values.size(); ++entry) {
    int64_t position = 0;
    for (const int64_t bound : bounds) position = position * bound + checked_sparse_index(*index++, bound, sparse);
    visit(entry, position);
  }
}

SparseTensor sparse_of(const Tensor& dense) {
  if (bits_of(dense.type()) < 8) fail_argument("the values of a sparse tensor cannot be {}.", dense.type());
  const auto width = static_cast<int64_t>(size_of(dense.type()));
  const auto is_zero = [&](int64_t at) {
    if (dense.type() == ElementType::String) return dense.data<std::string>()[at].empty();
    return std::count(dense.data() + at * width, dense.data() + (at + 1) * width, std::byte{}) == width;
  };
  int64_t count = 0;
  for (int64_t at = 0; at < dense.size(); ++at) count += is_zero(at) ? 0 : 1;
  SparseTensor sparse = {SparseFormat::Coo, dense.shape(), Tensor(dense.type(), {count}),
                         Tensor(ElementType::Int64, {count})};
  for (int64_t at = 0, entry = 0; entry < count; ++at) {
    if (is_zero(at)) continue;
    copy_elements(dense.type(), dense.data() + at * width, sparse.values.data() + entry * width, 1);
    sparse.indices.data<int64_t>()[entry++] = at;
  }
  return sparse;
}

SparseTensor with_parts(SparseTensor sparse, FunctionRef<Tensor(const Tensor&)> change) {
  for (Tensor* part : {&sparse.values, &sparse.indices, &sparse.row_starts}) *part = change(*part);
  return sparse;
}

}  // namespace loadstone
