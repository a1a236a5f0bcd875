// Sparse tensors. A client makes one without a format, and then fills it with copies or lends it its indices.

#include "ort_api/arguments.h"
#include "ort_api/table.h"
#include "ort_api/types.h"
#include "ort_api/values.h"

namespace loadstone::ort_api {
namespace {

using SparseFormat = SparseTensor::Format;

// OrtSparseIndicesFormat.
enum class IndexKind : int32_t { Coo, CsrInner, CsrOuter, Block };

Tensor lent(ElementType type, const Shape& shape, const void* data) {
  if (data == nullptr && shape.element_count() > 0) fail_argument("a part of the sparse tensor is a null pointer.");
  return Tensor::borrow(type, shape, data);
}

Tensor lent_indices(const int64_t* indices, size_t count) {
  return Tensor::borrow(ElementType::Int64, {std::ssize(array_of(indices, count, "indices"))}, indices);
}

// More than one index for each value are its coordinates.
Tensor lent_coo_indices(const int64_t* indices, size_t count, const Tensor& values) {
  Tensor flat = lent_indices(indices, count);
  if (values.size() > 0 && flat.size() > values.size() && flat.size() % values.size() == 0)
    flat.reinterpret(flat.type(), {values.size(), flat.size() / values.size()});
  return flat;
}

Tensor copied_values(const ValueHandle& handle, const MemoryInfo& memory, const int64_t* sizes, size_t rank,
                     const void* data) {
  require_host_memory(memory);
  const ElementType type = handle.value.sparse().values.type();
  const Shape shape = shape_of(sizes, rank);
  if (type != ElementType::String) return lent(type, shape, data).clone();
  const std::span texts =
      pointers_of(static_cast<const char* const*>(data), static_cast<size_t>(shape.element_count()), "strings");
  return Tensor::of(shape, std::vector<std::string>(texts.begin(), texts.end()));
}

void complete(ValueHandle& handle, SparseFormat format, Tensor values, Tensor indices, Tensor row_starts = {}) {
  const SparseTensor& sparse = handle.value.sparse();
  if (sparse.format != SparseFormat::Undefined) fail_argument("the sparse tensor has its indices already.");
  handle.value = SparseTensor{format, sparse.shape, std::move(values), std::move(indices), std::move(row_starts)};
}

const Tensor& indices_of(const ValueHandle& handle, IndexKind kind) {
  const SparseTensor& sparse = handle.value.sparse();
  const bool fits = kind == IndexKind::Coo     ? sparse.format == SparseFormat::Coo
                    : kind == IndexKind::Block ? sparse.format == SparseFormat::Block
                                               : (kind == IndexKind::CsrInner || kind == IndexKind::CsrOuter) &&
                                                     sparse.format == SparseFormat::Csr;
  if (!fits) fail_argument("the sparse tensor has no indices of the kind {}.", static_cast<int>(kind));
  return kind == IndexKind::CsrOuter ? sparse.row_starts : sparse.indices;
}

void add_sparse_makers(Table& table) {
  using Sizes = const int64_t*;
  table.add<Slot::CreateSparseTensorAsOrtValue>([](Allocator& allocator, Sizes sizes, size_t rank, int32_t element) {
    require_host_memory(memory_of(allocator));
    return make_handle(
        SparseTensor{.shape = shape_of(sizes, rank), .values = Tensor(element_type_from_client(element), {0})});
  });
  table.add<Slot::FillSparseTensorCoo>([](ValueHandle& handle, const MemoryInfo& memory, Sizes sizes, size_t rank,
                                          const void* data, Sizes indices, size_t count) {
    const Tensor values = copied_values(handle, memory, sizes, rank, data);
    complete(handle, SparseFormat::Coo, values, lent_coo_indices(indices, count, values).clone());
  });
  table.add<Slot::FillSparseTensorCsr>([](ValueHandle& handle, const MemoryInfo& memory, Sizes sizes, size_t rank,
                                          const void* data, Sizes columns, size_t column_count, Sizes starts,
                                          size_t start_count) {
    complete(handle, SparseFormat::Csr, copied_values(handle, memory, sizes, rank, data),
             lent_indices(columns, column_count).clone(), lent_indices(starts, start_count).clone());
  });
  table.add<Slot::FillSparseTensorBlockSparse>([](ValueHandle& handle, const MemoryInfo& memory, Sizes sizes,
                                                  size_t rank, const void* data, Sizes index_sizes, size_t index_rank,
                                                  const int32_t* indices) {
    complete(handle, SparseFormat::Block, copied_values(handle, memory, sizes, rank, data),
             lent(ElementType::Int32, shape_of(index_sizes, index_rank), indices).clone());
  });

  table.add<Slot::CreateSparseTensorWithValuesAsOrtValue>([](const MemoryInfo& memory, void* data, Sizes sizes,
                                                             size_t rank, Sizes value_sizes, size_t value_rank,
                                                             int32_t element) {
    require_host_memory(memory);
    const ElementType type = element_type_from_client(element);
    if (type == ElementType::String)
      fail_argument("strings cannot use the caller's memory. Make the value with CreateSparseTensorAsOrtValue.");
    return make_handle(
        SparseTensor{.shape = shape_of(sizes, rank), .values = lent(type, shape_of(value_sizes, value_rank), data)});
  });
  table.add<Slot::UseCooIndices>([](ValueHandle& handle, int64_t* indices, size_t count) {
    const Tensor& values = handle.value.sparse().values;
    complete(handle, SparseFormat::Coo, values, lent_coo_indices(indices, count, values));
  });
  table.add<Slot::UseCsrIndices>(
      [](ValueHandle& handle, int64_t* columns, size_t column_count, int64_t* starts, size_t start_count) {
        complete(handle, SparseFormat::Csr, handle.value.sparse().values, lent_indices(columns, column_count),
                 lent_indices(starts, start_count));
      });
  table.add<Slot::UseBlockSparseIndices>([](ValueHandle& handle, Sizes sizes, size_t rank, int32_t* indices) {
    complete(handle, SparseFormat::Block, handle.value.sparse().values,
             lent(ElementType::Int32, shape_of(sizes, rank), indices));
  });
}

}  // namespace

void add_sparse_functions(Table& table) {
  add_sparse_makers(table);
  table.add<Slot::IsSparseTensor>([](const ValueHandle& handle) { return handle.value.kind() == Value::Kind::Sparse; });
  table.add<Slot::GetSparseTensorFormat>([](const ValueHandle& handle) { return handle.value.sparse().format; });
  table.add<Slot::GetSparseTensorValuesTypeAndShape>(
      [](const ValueHandle& handle) { return std::make_unique<ValueType>(type_of(handle.value.sparse().values)); });
  table.add<Slot::GetSparseTensorValues>([](const ValueHandle& handle) {
    const Tensor& values = handle.value.sparse().values;
    if (values.type() == ElementType::String)
      fail_argument("the values are strings. Read them with GetStringTensorContent.");
    return values.data();
  });
  table.add<Slot::GetSparseTensorIndicesTypeShape>([](const ValueHandle& handle, IndexKind kind) {
    return std::make_unique<ValueType>(type_of(indices_of(handle, kind)));
  });
  table.add<Slot::GetSparseTensorIndices>([](const ValueHandle& handle, IndexKind kind, size_t& count) {
    const Tensor& indices = indices_of(handle, kind);
    count = static_cast<size_t>(indices.size());
    return indices.data();
  });
}

}  // namespace loadstone::ort_api
