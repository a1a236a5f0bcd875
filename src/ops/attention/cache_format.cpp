#include "ops/attention/cache_format.h"

#include "base/convert.h"
#include "kernels/dispatch.h"
#include "ops/shapes.h"

namespace loadstone {

void CacheFormat::check(int64_t heads) const {
  const TypeSet types = scales_ != nullptr ? kBytes | TypeSet{ElementType::Float8E4M3FN} : kHalves | kFloat32;
  if (!types.has(type_))
    fail_argument("the past is {}, but {} scales must be {}.", type_, scales_ != nullptr ? "with" : "without", types);
  if (scales_ != nullptr &&
      (scales_->type() != ElementType::Float32 || (scales_->size() != 1 && scales_->size() != heads * features_)))
    fail_argument("a cache's scales are {}, but must be float32[1] or float32[1,{},1,{}].", *scales_, heads, features_);
}

void CacheFormat::write(const float* values, int64_t head, std::byte* row) const {
  const auto store = [&](const float* from, int64_t first, int64_t count) {
    Tensor target = Tensor::borrow(type_, {count}, row + first);
    convert(Tensor::borrow(ElementType::Float32, {count}, from), target);
  };
  if (scales_ == nullptr) return store(values, 0, features_);
  std::fill_n(row, row_bytes(), std::byte{0});
  for (int64_t i = 0; i < features_; ++i) {
    const float multiple = scale_at(head, i) != 0 ? values[i] / scale_at(head, i) : 0;
    const auto code = [&](float limit) {
      return std::isnan(multiple) ? 0 : static_cast<int>(std::rint(std::clamp(multiple, -limit, limit - 1)));
    };
    if (type_ == ElementType::Int8) {
      row[i] = static_cast<std::byte>(code(128));
    } else if (type_ == ElementType::Uint8) {
      row[i / 2] |= static_cast<std::byte>((code(8) + 8) << (i % 2 * 4));
    } else {
      store(&multiple, i, 1);
    }
  }
}

void CacheFormat::read_codes(const std::byte* row, int64_t head, float* values) const {
  if (type_ == ElementType::Uint8) {
    for (int64_t i = 0; i < features_; ++i)
      values[i] = static_cast<float>((std::to_integer<int>(row[i / 2]) >> (i % 2 * 4) & 15) - 8);
  } else {
    Tensor target = Tensor::borrow(ElementType::Float32, {features_}, values);
    convert(Tensor::borrow(type_, {features_}, row), target);
  }
  for (int64_t i = 0; i < features_; ++i) values[i] *= scale_at(head, i);
}

Heads CacheFormat::read(const Threads& threads, const Heads& cache, float* room) const {
  if (type_ == ElementType::Float32) return cache;
  Shape shape = cache.shape;
  shape.back() = features_;
  const int64_t count = shape.product(Heads::kPosition, 4);
  threads.for_ranges(shape.product(0, Heads::kPosition), count, [&](int64_t first, int64_t last) {
    for (int64_t head = first; head < last; ++head) {
      if (scales_ == nullptr) {
        kernels::table().widen(cache.at<uint16_t>(0, head, 0), format_of(type_), room + head * count, count);
        continue;
      }
      for (int64_t i = 0; i < shape[Heads::kPosition]; ++i)
        read_codes(cache.at<std::byte>(0, head, i), head % shape[Heads::kHead], room + head * count + i * features_);
    }
  });
  return Heads::of(Tensor::borrow(ElementType::Float32, shape, room));
}

}  // namespace loadstone
