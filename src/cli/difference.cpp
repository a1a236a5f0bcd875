#include "cli/difference.h"

#include <cmath>

#include "base/format.h"
#include "base/narrow_float.h"
#include "base/type_set.h"

namespace loadstone::cli {
namespace {

Tensor as_doubles(const Tensor& tensor) {
  if (!kComplex.has(tensor.type())) return tensor.cast(ElementType::Float64);
  const ElementType part = tensor.type() == ElementType::Complex64 ? ElementType::Float32 : ElementType::Float64;
  return Tensor::borrow(part, {tensor.size(), 2}, tensor.data()).cast(ElementType::Float64);
}

void add_float_difference(std::span<const double> ours, std::span<const double> theirs, Difference& difference) {
  double largest = 0;
  for (const double value : theirs) largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  double squares = 0;
  for (const double value : theirs) squares += std::isfinite(value) && value != 0 ? std::pow(value / largest, 2) : 0;
  const double typical = largest * std::sqrt(squares / static_cast<double>(theirs.size()));
  for (size_t i = 0; i < ours.size(); ++i) {
    if (ours[i] == theirs[i] || (std::isnan(ours[i]) && std::isnan(theirs[i]))) continue;
    const bool is_finite = std::isfinite(ours[i]) && std::isfinite(theirs[i]);
    const double gap = is_finite ? std::fabs(ours[i] - theirs[i]) : HUGE_VAL;
    difference.absolute = std::max(difference.absolute, gap);
    difference.relative = std::max(difference.relative, is_finite ? gap / (std::fabs(theirs[i]) + typical) : gap);
  }
}

int64_t count_unequal(const Tensor& ours, const Tensor& theirs) {
  const auto count = [&]<class T>(const Tensor& a, const Tensor& b, T /*type*/) {
    int64_t unequal = 0;
    for (int64_t i = 0; i < a.size(); ++i) unequal += a.data<T>()[i] != b.data<T>()[i] ? 1 : 0;
    return unequal;
  };
  return ours.type() == ElementType::String
             ? count(ours, theirs, std::string())
             : count(ours.cast(ElementType::Int64), theirs.cast(ElementType::Int64), int64_t{});
}

}  // namespace

Difference difference_of(std::span<const Tensor> ours, std::span<const Tensor> theirs) {
  if (ours.size() != theirs.size())
    return {message("it has {} tensors, and ONNX Runtime's {}", ours.size(), theirs.size())};
  Difference difference;
  int64_t unequal = 0;
  int64_t total = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    const ElementType type = ours[i].type();
    if (type != theirs[i].type() || ours[i].shape() != theirs[i].shape())
      return {message("it is {}, and ONNX Runtime's {}", ours[i], theirs[i])};
    total += ours[i].size();
    if ((kFloats | kComplex).has(type) || is_narrow_float(type)) {
      add_float_difference(as_doubles(ours[i]).elements<double>(), as_doubles(theirs[i]).elements<double>(),
                           difference);
    } else {
      unequal += count_unequal(ours[i], theirs[i]);
    }
  }
  if (unequal > 0) difference.mismatch = message("{} of its {} elements are not equal", unequal, total);
  return difference;
}

}  // namespace loadstone::cli
