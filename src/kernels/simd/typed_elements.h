// Loops over the elements of any type. Most are plain, since compilers vectorize them as well as intrinsics would.
#pragma once

#include <type_traits>

#include "kernels/simd/typed_functions.h"

// For a loop whose output is apart from its inputs, or the same memory.
#ifdef __clang__
#define LOADSTONE_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define LOADSTONE_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace loadstone::kernels::LOADSTONE_VARIANT {

// choose.operator()<T>() for the one of Types that holds `type`, or else null.
template <class... Types, class Choose>
auto for_type(ElementType type, const Choose& choose) {
  std::common_type_t<decltype(choose.template operator()<Types>())...> loop = nullptr;
  ((loop = type == kElementTypeOf<Types> ? choose.template operator()<Types>() : loop), ...);
  return loop;
}

template <class Choose>
auto for_number(ElementType type, const Choose& choose) {
  return for_type<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>(type,
                                                                                                           choose);
}

template <class Choose>
auto for_size(int64_t size, const Choose& choose) {
  return size == 1   ? choose.template operator()<uint8_t>()
         : size == 2 ? choose.template operator()<uint16_t>()
         : size == 4 ? choose.template operator()<uint32_t>()
         : size == 8 ? choose.template operator()<uint64_t>()
                     : nullptr;
}

template <class T>
HWY_INLINE bool is_nan(T x) {
  if constexpr (std::is_floating_point_v<T>) return __builtin_isnan(x) != 0;
  return false;
}

// A comparison's result is stored as a byte.
template <class T, class Result>
using Stored = std::conditional_t<std::is_same_v<Result, bool>, uint8_t, T>;

template <class T, class Function>
PairLoop pair_loop(Function) {
  return [](const void* a, const void* b, void* y, int64_t count) {
    using Y = Stored<T, decltype(Function()(T(), T()))>;
    LOADSTONE_INDEPENDENT
    for (int64_t i = 0; i < count; ++i)
      static_cast<Y*>(y)[i] = static_cast<Y>(Function()(static_cast<const T*>(a)[i], static_cast<const T*>(b)[i]));
  };
}

// What gives the same bits for either sign is written only for unsigned integers.
template <class T>
PairLoop pairwise_of_any_sign(Pairwise operation) {
  // So that a product of two narrow ones is not an int, whose overflow is undefined.
  constexpr std::conditional_t<std::is_integral_v<T>, unsigned, T> kOne = 1;
  switch (operation) {
    case Pairwise::Add: return pair_loop<T>([](T a, T b) { return a + b; });
    case Pairwise::Sub: return pair_loop<T>([](T a, T b) { return a - b; });
    case Pairwise::Mul: return pair_loop<T>([](T a, T b) { return kOne * a * b; });
    case Pairwise::Equal: return pair_loop<T>([](T a, T b) { return a == b; });
    default: break;
  }
  if constexpr (std::is_integral_v<T>) {
    switch (operation) {
      case Pairwise::And: return pair_loop<T>([](T a, T b) { return a & b; });
      case Pairwise::Or: return pair_loop<T>([](T a, T b) { return a | b; });
      case Pairwise::Xor: return pair_loop<T>([](T a, T b) { return a ^ b; });
      case Pairwise::ShiftLeft: return pair_loop<T>([](T a, T b) { return b < 8 * sizeof(T) ? kOne * a << b : 0; });
      default: return nullptr;
    }
  } else {
    return operation == Pairwise::Div ? pair_loop<T>([](T a, T b) { return a / b; }) : nullptr;
  }
}

inline PairLoop pairwise(Pairwise operation, ElementType type) {
  if (operation == Pairwise::Pow) return type == ElementType::Float32 ? power_of_floats : nullptr;
  return for_number(type == ElementType::Bool ? ElementType::Uint8 : type, [=]<class T>() -> PairLoop {
    switch (operation) {
      case Pairwise::Max: return pair_loop<T>([](T a, T b) { return (int{a >= b} | int{is_nan(a)}) != 0 ? a : b; });
      case Pairwise::Min: return pair_loop<T>([](T a, T b) { return (int{a <= b} | int{is_nan(a)}) != 0 ? a : b; });
      case Pairwise::Less: return pair_loop<T>([](T a, T b) { return a < b; });
      case Pairwise::AtMost: return pair_loop<T>([](T a, T b) { return a <= b; });
      default: break;
    }
    if constexpr (std::is_integral_v<T>) {
      using Unsigned = std::make_unsigned_t<T>;
      if (operation != Pairwise::ShiftRight) return pairwise_of_any_sign<Unsigned>(operation);
      return pair_loop<T>([](T a, T b) {
        constexpr Unsigned kWidth = 8 * sizeof(T);
        return static_cast<Unsigned>(b) < kWidth ? a >> b : std::is_signed_v<T> ? a >> (kWidth - 1) : 0;
      });
    } else {
      return pairwise_of_any_sign<T>(operation);
    }
  });
}

template <class T, class Function>
MapLoop map_loop(Function) {
  return [](const void* x, const void* parameters, void* y, int64_t count) {
    using Y = Stored<T, decltype(Function()(T(), T(), T()))>;
    const T first = static_cast<const T*>(parameters)[0];
    const T second = static_cast<const T*>(parameters)[1];
    LOADSTONE_INDEPENDENT
    for (int64_t i = 0; i < count; ++i)
      static_cast<Y*>(y)[i] = static_cast<Y>(Function()(static_cast<const T*>(x)[i], first, second));
  };
}

// The same for a function of Highway's vectors, which takes only the first parameter.
template <class T, class Function>
MapLoop vector_loop(Function) {
  return [](const void* x, const void* parameters, void* y, int64_t count) HWY_FLATTEN {
    const hn::ScalableTag<T> tag;
    const auto parameter = hn::Set(tag, *static_cast<const T*>(parameters));
    for (int64_t i = 0; i < count; i += hn::MaxLanes(tag)) {
      const auto rest = static_cast<size_t>(count - i);
      const bool is_whole = rest >= hn::MaxLanes(tag);
      const T* from = static_cast<const T*>(x) + i;
      const auto result =
          Function()(tag, HWY_LIKELY(is_whole) ? hn::LoadU(tag, from) : hn::LoadN(tag, from, rest), parameter);
      HWY_LIKELY(is_whole) ? hn::StoreU(result, tag, static_cast<T*>(y) + i)
                           : hn::StoreN(result, tag, static_cast<T*>(y) + i, rest);
    }
  };
}

template <class T>
MapLoop mapping_of_floats(Mapping function) {
  switch (function) {
    case Mapping::Floor: return vector_loop<T>([](auto, auto x, auto) { return hn::Floor(x); });
    case Mapping::Ceil: return vector_loop<T>([](auto, auto x, auto) { return hn::Ceil(x); });
    case Mapping::Round: return vector_loop<T>([](auto, auto x, auto) { return hn::Round(x); });
    case Mapping::Abs: return vector_loop<T>([](auto, auto x, auto) { return hn::Abs(x); });
    case Mapping::Neg: return map_loop<T>([](T x, T, T) { return -x; });
    case Mapping::Softsign:
      return vector_loop<T>([](auto tag, auto x, auto) { return hn::Div(x, hn::Add(hn::Set(tag, 1), hn::Abs(x))); });
    case Mapping::ThresholdedRelu: return map_loop<T>([](T x, T alpha, T) { return x > alpha ? x : 0; });
    case Mapping::Shrink:
      return map_loop<T>([](T x, T limit, T bias) { return x < -limit ? x + bias : x > limit ? x - bias : 0; });
    case Mapping::Celu:
      // Highway's Expm1 is valid down to -104, and is -1 long before.
      return vector_loop<T>([](auto tag, auto x, auto alpha) {
        const auto held = hn::Min(hn::Max(hn::Div(x, alpha), hn::Set(tag, -50)), hn::Zero(tag));
        return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::Mul(alpha, hn::Expm1(tag, held)), x);
      });
    case Mapping::Acos: return vector_loop<T>([](auto tag, auto x, auto) { return hn::Acos(tag, x); });
    case Mapping::Asin: return vector_loop<T>([](auto tag, auto x, auto) { return hn::Asin(tag, x); });
    case Mapping::Atan: return vector_loop<T>([](auto tag, auto x, auto) { return hn::Atan(tag, x); });
    case Mapping::Tanh:
      return vector_loop<T>([](auto tag, auto x, auto) { return hn::IfThenElse(hn::IsNaN(x), x, hn::Tanh(tag, x)); });
    case Mapping::IsNaN: return map_loop<T>([](T x, T, T) { return is_nan(x); });
    case Mapping::IsEither: return map_loop<T>([](T x, T a, T b) { return (int{x == a} | int{x == b}) != 0; });
    case Mapping::Sqrt: return vector_loop<T>([](auto, auto x, auto) { return hn::Sqrt(x); });
    default: return transcendental<T>(function);
  }
}

inline MapLoop mapping(Mapping function, ElementType type) {
  if (function == Mapping::Not) return map_loop<uint8_t>([](uint8_t x, uint8_t, uint8_t) { return x == 0; });
  return for_number(type, [=]<class T>() -> MapLoop {
    if (function == Mapping::Clamp) {
      return map_loop<T>([](T x, T low, T high) {
        const T raised = x < low ? low : x;
        return raised > high ? high : raised;
      });
    }
    if (function == Mapping::Sign)
      return map_loop<T>([](T x, T, T) { return x > 0 ? T{1} : x < T{0} ? static_cast<T>(-1) : x + T{0}; });
    if constexpr (std::is_integral_v<T>) {
      using Unsigned = std::make_unsigned_t<T>;
      if (function == Mapping::Neg) return map_loop<Unsigned>([](Unsigned x, Unsigned, Unsigned) { return 0 - x; });
      if (function != Mapping::Abs) return nullptr;
      return map_loop<T>([](T x, T, T) { return x > 0 ? x : static_cast<T>(0 - static_cast<Unsigned>(x)); });
    } else {
      return mapping_of_floats<T>(function);
    }
  });
}

template <class To, class From>
HWY_INLINE To cast_one(From x) {
  if constexpr (std::is_integral_v<From> || !std::is_integral_v<To>) {
    return static_cast<To>(x);
  } else {
    using Integer = std::conditional_t<sizeof(To) < sizeof(int32_t), int32_t, To>;
    constexpr auto kLeast = static_cast<From>(hwy::LimitsMin<Integer>());
    return static_cast<To>(static_cast<Integer>((int{x >= kLeast} & int{x < -kLeast}) != 0 ? x : kLeast));
  }
}

template <class From, class To, bool kToBool = false>
void cast_elements(const void* x, void* y, int64_t count) {
  int64_t first = 0;
  if constexpr (std::is_same_v<From, float> && std::is_same_v<To, int64_t>) {
    // Before AVX-512, a vector converts only to 32 bits. That is enough for most numbers.
    const hn::Repartition<int64_t, Tag> longs;
    for (; first + kLanes <= count; first += kLanes) {
      const Vector values = hn::LoadU(kTag, static_cast<const float*>(x) + first);
      if (!hn::AllTrue(kTag, hn::Lt(hn::Abs(values), splat(0x1p31F)))) break;
      const Integers integers = hn::ConvertInRangeTo(kIntegerTag, values);
      hn::StoreU(hn::PromoteLowerTo(longs, integers), longs, static_cast<To*>(y) + first);
      hn::StoreU(hn::PromoteUpperTo(longs, integers), longs, static_cast<To*>(y) + first + kLanes / 2);
    }
  }
  LOADSTONE_INDEPENDENT
  for (int64_t i = first; i < count; ++i) {
    const From value = static_cast<const From*>(x)[i];
    static_cast<To*>(y)[i] = kToBool ? static_cast<To>(value != 0) : cast_one<To>(value);
  }
}

// Without instructions for them, `convert` does as well.
inline CastLoop cast_of_float16([[maybe_unused]] bool widens) {
#if HWY_TARGET == HWY_AVX2
  using Half = hwy::float16_t;
  using HalfTag = hn::Rebind<Half, Tag>;
  if (widens) {
    return [](const void* x, void* y, int64_t count) {
      for_each_vector(count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
        access.store(hn::PromoteTo(kTag, load_lanes(HalfTag(), static_cast<const Half*>(x) + i, access)),
                     static_cast<float*>(y) + i);
      });
    };
  }
  return [](const void* x, void* y, int64_t count) {
    for_each_vector(count, [=](int64_t i, auto access) LOADSTONE_INLINE_LAMBDA {
      store_lanes(hn::DemoteTo(HalfTag(), access.load(static_cast<const float*>(x) + i)), HalfTag(),
                  static_cast<Half*>(y) + i, access);
    });
  };
#else
  return nullptr;
#endif
}

inline CastLoop cast(ElementType from, ElementType to) {
  using enum ElementType;
  if ((from == Float16 && to == Float32) || (from == Float32 && to == Float16)) return cast_of_float16(to == Float32);
  const auto for_usual_type = [](ElementType type, const auto& choose) {
    return for_type<float, double, int8_t, uint8_t, int32_t, int64_t>(type, choose);
  };
  return for_usual_type(from == Bool ? Uint8 : from, [&]<class From>() -> CastLoop {
    if (to == Bool) return cast_elements<From, uint8_t, true>;
    return for_usual_type(to, []<class To>() -> CastLoop { return cast_elements<From, To>; });
  });
}

inline SelectLoop select(int64_t size) {
  return for_size(size, []<class T>() -> SelectLoop {
    return [](const void* conditions, const void* a, const void* b, void* y, int64_t count) {
      using Bits [[gnu::may_alias, gnu::aligned(1)]] = T;
      LOADSTONE_INDEPENDENT
      for (int64_t i = 0; i < count; ++i) {
        const T chosen = static_cast<const Bits*>(a)[i];
        const T other = static_cast<const Bits*>(b)[i];
        static_cast<Bits*>(y)[i] = static_cast<const uint8_t*>(conditions)[i] != 0 ? chosen : other;
      }
    };
  });
}

inline void rotate(const float* x, const float* cosines, const float* sines, float* y, int64_t pairs,
                   bool interleaved) {
  const auto turn = [=]<int64_t kStep>(int64_t apart) {
    LOADSTONE_INDEPENDENT
    for (int64_t i = 0; i < pairs; ++i) {
      const float first = x[kStep * i];
      const float second = x[kStep * i + apart];
      y[kStep * i] = first * cosines[i] - second * sines[i];
      y[kStep * i + apart] = first * sines[i] + second * cosines[i];
    }
  };
  interleaved ? turn.template operator()<2>(1) : turn.template operator()<1>(pairs);
}

}  // namespace loadstone::kernels::LOADSTONE_VARIANT
