// Totals, extremes and softmax along any axis. A vector runs along a line that is long and contiguous. Otherwise each
// lane has a line of its own, and lines that do not lie side by side get a vector of one lane.
#pragma once

#include "kernels/simd/rows.h"
#include "kernels/simd/typed_copies.h"

namespace loadstone::kernels::LOADSTONE_VARIANT {

// Under this length, combining a vector's lanes costs more than the line.
inline constexpr int64_t kLeastVectorLine = 16;

template <class D, class T>
HWY_INLINE hn::Vec<D> load_as(D tag, const T* from) {
  if constexpr (std::is_same_v<hn::TFromD<D>, T>) {
    return hn::LoadU(tag, from);
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<T, D>(), from));
  }
}

template <Total kTotal, class T>
struct Totalling {
  using Wide = std::conditional_t<std::is_floating_point_v<T>, double,
                                  std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;
  static constexpr bool kOrders = kTotal == Total::Max || kTotal == Total::Min;
  using Lane = std::conditional_t<kOrders, T, Wide>;
  using Tags = hn::ScalableTag<Lane>;
  using Single = hn::CappedTag<Lane, 1>;
  static constexpr int64_t kWidth = hn::MaxLanes(Tags());

  static constexpr Lane start() {
    if constexpr (!kOrders) {
      return kTotal == Total::Product ? 1 : 0;
    } else if constexpr (std::is_floating_point_v<T>) {
      return kTotal == Total::Max ? -kInfinity : kInfinity;
    } else {
      return kTotal == Total::Max ? hwy::LimitsMin<T>() : hwy::LimitsMax<T>();
    }
  }

  template <class D>
  static HWY_INLINE hn::Vec<D> term(D tag, const T* from) {
    const hn::Vec<D> x = load_as(tag, from);
    if constexpr (kTotal == Total::Magnitudes && std::is_signed_v<T>) return hn::Abs(x);
    if constexpr (kTotal == Total::Squares) return hn::Mul(x, x);
    return x;
  }

  template <class V>
  static HWY_INLINE V combine(V total, V x) {
    if constexpr (kTotal == Total::Product) {
      return hn::Mul(total, x);
    } else if constexpr (!kOrders) {
      return hn::Add(total, x);
    } else if constexpr (std::is_floating_point_v<T>) {
      // A lane with every bit set is NaN.
      const auto is_unordered = hn::IsEitherNaN(total, x);
      const V extreme = kTotal == Total::Max ? hn::Max(total, x) : hn::Min(total, x);
      return hn::Or(extreme, hn::VecFromMask(hn::DFromV<V>(), is_unordered));
    } else {
      return kTotal == Total::Max ? hn::Max(total, x) : hn::Min(total, x);
    }
  }

  // Four totals hide the latency of an addition.
  static HWY_INLINE Lane along(const T* x, int64_t length) {
    const Tags tag;
    const Single single;
    auto total = hn::Set(single, start());
    int64_t i = 0;
    if (length >= HWY_MAX(kWidth, kLeastVectorLine)) {
      hn::Vec<Tags> parts[4] = {hn::Set(tag, start()), hn::Set(tag, start()), hn::Set(tag, start()),
                                hn::Set(tag, start())};
      for (; i + 4 * kWidth <= length; i += 4 * kWidth) {
        LOADSTONE_UNROLL
        for (int part = 0; part < 4; ++part) parts[part] = combine(parts[part], term(tag, x + i + part * kWidth));
      }
      for (; i + kWidth <= length; i += kWidth) parts[0] = combine(parts[0], term(tag, x + i));
      total = of_lanes(combine(combine(parts[0], parts[1]), combine(parts[2], parts[3])));
    }
    for (; i < length; ++i) total = combine(total, term(single, x + i));
    return hn::GetLane(total);
  }

  template <class V>
  static HWY_INLINE hn::Vec<Single> of_lanes(V lanes) {
    if constexpr (hn::MaxLanes(hn::DFromV<V>()) == 1) {
      return lanes;
    } else {
      const hn::Half<hn::DFromV<V>> half;
      return of_lanes(combine(hn::LowerHalf(half, lanes), hn::UpperHalf(half, lanes)));
    }
  }

  // Memory is read in order, and the totals stay in the first-level cache.
  static void across(const T* x, const LineSet& lines, int64_t count, Lane* totals) {
    for (int64_t i = 0; i < count; ++i) totals[i] = start();
    for (int64_t row = 0; row < lines.length; ++row, x += lines.step) {
      const auto add = [=](auto tag, int64_t i) LOADSTONE_INLINE_LAMBDA {
        hn::StoreU(combine(hn::LoadU(tag, totals + i), term(tag, x + i)), tag, totals + i);
      };
      int64_t i = 0;
      for (; i + kWidth <= count; i += kWidth) add(Tags(), i);
      for (; i < count; ++i) add(Single(), i);
    }
  }

  static void loop(const LineSet& lines, void* results) {
    constexpr int64_t kColumns = 512;
    const T* x = static_cast<const T*>(lines.data);
    auto* totals = static_cast<Wide*>(results);
    if (lines.step == 1) {
      for (int64_t line = 0; line < lines.count; ++line) totals[line] = along(x + line * lines.line_step, lines.length);
      return;
    }
    for (int64_t first = 0; first < lines.count; first += kColumns) {
      Lane own[kColumns];
      const int64_t count = HWY_MIN(kColumns, lines.count - first);
      across(x + first, lines, count, own);
      for (int64_t i = 0; i < count; ++i) totals[first + i] = own[i];
    }
  }
};

inline TotalLoop total(Total which, ElementType type) {
  return for_type<float, double, int8_t, uint8_t, int32_t, uint32_t, int64_t, uint64_t>(
      type, [=]<class T>() -> TotalLoop {
        switch (which) {
          case Total::Sum: return Totalling<Total::Sum, T>::loop;
          case Total::Max: return Totalling<Total::Max, T>::loop;
          case Total::Min: return Totalling<Total::Min, T>::loop;
          case Total::Product: return Totalling<Total::Product, T>::loop;
          case Total::Magnitudes: return Totalling < std::is_signed_v<T> ? Total::Magnitudes : Total::Sum, T > ::loop;
          case Total::Squares: return Totalling<Total::Squares, T>::loop;
        }
        return nullptr;
      });
}

template <class D>
HWY_INLINE hn::Mask<D> nan_lanes(D tag, hn::Vec<D> x) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
    return hn::IsNaN(x);
  } else {
    return hn::MaskFalse(tag);
  }
}

template <class D>
HWY_INLINE void find_extremes_across(D tag, const hn::TFromD<D>* x, const LineSet& lines, bool finds_largest,
                                     bool last_wins, int64_t* positions) {
  const hn::RebindToSigned<D> counts;
  using Count = hn::TFromD<decltype(counts)>;
  int64_t position = last_wins ? lines.length - 1 : 0;
  auto record = hn::LoadU(tag, x + position * lines.step);
  auto best = hn::Set(counts, static_cast<Count>(position));
  for (int64_t left = lines.length - 1; left > 0; --left) {
    position += last_wins ? -1 : 1;
    const auto value = hn::LoadU(tag, x + position * lines.step);
    const auto beats = finds_largest ? hn::Gt(value, record) : hn::Lt(value, record);
    const auto wins = hn::Or(beats, hn::AndNot(nan_lanes(tag, record), nan_lanes(tag, value)));
    record = hn::IfThenElse(wins, value, record);
    best = hn::IfThenElse(hn::RebindMask(counts, wins), hn::Set(counts, static_cast<Count>(position)), best);
  }
  Count found[hn::MaxLanes(counts)];
  hn::StoreU(best, counts, found);
  for (size_t lane = 0; lane < hn::MaxLanes(counts); ++lane) positions[lane] = found[lane];
}

template <class T>
void find_extremes(const LineSet& lines, bool finds_largest, bool last_wins, int64_t* positions) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t kWidth = hn::MaxLanes(tag);
  for (int64_t line = 0; line < lines.count;) {
    const T* x = static_cast<const T*>(lines.data) + line * lines.line_step;
    if (lines.step == 1 && lines.length >= kLeastVectorLine && !last_wins) {
      const auto record = hn::Set(tag, finds_largest ? Totalling<Total::Max, T>::along(x, lines.length)
                                                     : Totalling<Total::Min, T>::along(x, lines.length));
      for (int64_t i = 0;; i = HWY_MIN(i + kWidth, lines.length - kWidth)) {
        const auto values = hn::LoadU(tag, x + i);
        const intptr_t lane = hn::FindFirstTrue(tag, hn::Or(hn::Eq(values, record), nan_lanes(tag, values)));
        positions[line] = i + HWY_MAX(lane, 0);
        // Another thread may be writing to the input.
        if (lane >= 0 || i == lines.length - kWidth) break;
      }
      ++line;
    } else if (lines.step != 1 && line + kWidth <= lines.count) {
      find_extremes_across(tag, x, lines, finds_largest, last_wins, positions + line);
      line += kWidth;
    } else {
      find_extremes_across(hn::CappedTag<T, 1>(), x, lines, finds_largest, last_wins, positions + line++);
    }
  }
}

inline ExtremeLoop extreme(ElementType type) {
  return for_type<float, double, int32_t, int64_t, uint64_t>(type,
                                                             []<class T>() -> ExtremeLoop { return find_extremes<T>; });
}

// For a logarithm, the terms of the largest score are counted apart. Leaving one of them out keeps the digits of a
// probability that is nearly 1.
HWY_INLINE Vector term_below(Vector distance) {
  return hn::IfThenZeroElse(hn::Eq(distance, hn::Zero(kTag)), scaled_exp_of_negative(distance));
}
HWY_INLINE Vector logarithm_of_total(Vector terms_below, Vector largest_count) {
  const Vector others = hn::MulAdd(terms_below, splat(1 / kExponentialsFactor), hn::Sub(largest_count, splat(1)));
  return hn::IfThenElse(hn::IsNaN(others), others, hn::Log1p(kTag, others));
}
HWY_INLINE Vector one_if_zero(Vector x) { return hn::IfThenElseZero(hn::Eq(x, hn::Zero(kTag)), splat(1)); }

// An infinite or NaN score gives a distance of NaN, and so a line of NaN.
template <class Access>
HWY_INLINE void softmax_across(const float* x, float* y, int64_t length, int64_t step, bool is_logarithmic,
                               Access access) {
  const int64_t end = length * step;
  Vector largest = access.load(x);
  for (int64_t at = step; at < end; at += step) largest = hn::Max(largest, access.load(x + at));
  Vector total = hn::Zero(kTag);
  if (is_logarithmic) {
    Vector ties = hn::Zero(kTag);
    for (int64_t at = 0; at < end; at += step) {
      const Vector distance = hn::Sub(access.load(x + at), largest);
      total = hn::Add(total, term_below(distance));
      ties = hn::Add(ties, one_if_zero(distance));
    }
    const Vector logarithm = logarithm_of_total(total, ties);
    for (int64_t at = 0; at < end; at += step)
      access.store(hn::Sub(hn::Sub(access.load(x + at), largest), logarithm), y + at);
    return;
  }
  for (int64_t at = 0; at < end; at += step) {
    const Vector weight = scaled_exp_of_negative(hn::Sub(access.load(x + at), largest));
    access.store(weight, y + at);
    total = hn::Add(total, weight);
  }
  const Vector share = hn::Div(splat(1), total);
  for (int64_t at = 0; at < end; at += step) access.store(hn::Mul(access.load(y + at), share), y + at);
}

HWY_INLINE void softmax_along(const float* x, float* y, int64_t length, bool is_logarithmic) {
  const Vector largest = splat(Totalling<Total::Max, float>::along(x, length));
  const auto distance = [=](int64_t i, auto access)
                            LOADSTONE_INLINE_LAMBDA { return hn::Sub(access.load(x + i), largest); };
  if (is_logarithmic) {
    const float ties = sum_terms(length, [=](int64_t i, auto access) { return one_if_zero(distance(i, access)); });
    const float below = sum_terms(
        length, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA { return term_below(distance(i, access)); });
    const Vector logarithm = logarithm_of_total(splat(below), splat(ties));
    return for_each_vector(
        length, [=](int64_t i, auto access) { access.store(hn::Sub(distance(i, access), logarithm), y + i); });
  }
  const Vector share = splat(1 / sum_terms(length, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
                               const Vector weight = scaled_exp_of_negative(distance(i, access));
                               access.store(weight, y + i);
                               return weight;
                             }));
  for_each_vector(length, [=](int64_t i, auto access) { access.store(hn::Mul(access.load(y + i), share), y + i); });
}

inline void softmax(const LineSet& lines, bool is_logarithmic, float* y) {
  const auto* x = static_cast<const float*>(lines.data);
  const auto across = [=](const float* from, float* to, int64_t count, int64_t step) {
    for_each_vector(count, [&](int64_t i, auto access) {
      softmax_across(from + i, to + i, lines.length, step, is_logarithmic, access);
    });
  };
  if (lines.step != 1) return across(x, y, lines.count, lines.step);
  if (lines.length >= kLeastVectorLine) {
    for (int64_t line = 0; line < lines.count; ++line)
      softmax_along(x + line * lines.line_step, y + line * lines.line_step, lines.length, is_logarithmic);
    return;
  }
  // Short lines are laid side by side.
  constexpr int64_t kLines = 128;
  float turned[kLeastVectorLine * kLines];
  for (int64_t first = 0; first < lines.count; first += kLines) {
    const int64_t count = HWY_MIN(kLines, lines.count - first);
    copy(sizeof(float))(x + first * lines.line_step, {1, lines.line_step}, turned, {kLines, 1}, lines.length, count);
    across(turned, turned, count, kLines);
    copy(sizeof(float))(turned, {kLines, 1}, y + first * lines.line_step, {1, lines.line_step}, lines.length, count);
  }
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
