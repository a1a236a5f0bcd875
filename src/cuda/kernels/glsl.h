// The part of GLSL that the shaders use, in Clang's C++. Its extended vectors have GLSL's swizzles and operators.
#pragma once

using uint = unsigned;
using uint8_t = unsigned char;
using uint16_t = unsigned short;

template <class T, int Size>
using Vector = T __attribute__((ext_vector_type(Size)));

template <class T>
concept IsVector = requires(T vector) { vector.x; };

template <class T, int Size, class Part>
void append_part(Vector<T, Size>& vector, int& filled, Part part) {
  if constexpr (IsVector<Part>) {
    for (unsigned i = 0; i < __builtin_vectorelements(Part); ++i) vector[filled++] = static_cast<T>(part[i]);
  } else {
    vector[filled++] = static_cast<T>(part);
  }
}

// From one number, or from numbers and vectors that have as many elements together.
template <class T, int Size, class... Parts>
Vector<T, Size> make_vector(Parts... parts) {
  Vector<T, Size> vector = {};
  int filled = 0;
  (append_part<T, Size>(vector, filled, parts), ...);
  return filled == 1 ? Vector<T, Size>(vector.x) : vector;
}

using vec2 = Vector<float, 2>;
using vec4 = Vector<float, 4>;
using ivec2 = Vector<int, 2>;
using ivec3 = Vector<int, 3>;
using ivec4 = Vector<int, 4>;
using uvec2 = Vector<uint, 2>;
using uvec4 = Vector<uint, 4>;

// Each name stays a type wherever no parenthesis follows it.
#define vec2(...) make_vector<float, 2>(__VA_ARGS__)
#define vec4(...) make_vector<float, 4>(__VA_ARGS__)
#define ivec2(...) make_vector<int, 2>(__VA_ARGS__)
#define ivec3(...) make_vector<int, 3>(__VA_ARGS__)
#define ivec4(...) make_vector<int, 4>(__VA_ARGS__)
#define uvec2(...) make_vector<uint, 2>(__VA_ARGS__)
#define uvec4(...) make_vector<uint, 4>(__VA_ARGS__)

template <class A, class B>
auto min(A a, B b) {
  using Common = decltype(a + b);
  return __builtin_elementwise_min(Common(a), Common(b));
}
template <class A, class B>
auto max(A a, B b) {
  using Common = decltype(a + b);
  return __builtin_elementwise_max(Common(a), Common(b));
}
inline int clamp(int x, int low, int high) { return min(max(x, low), high); }

template <class T>
T abs(T x) {
  return __builtin_elementwise_abs(x);
}
template <class T>
auto lessThan(T a, T b) {
  return a < b;
}
inline bool all(ivec2 truths) { return truths.x != 0 && truths.y != 0; }

inline float floor(float x) { return __builtin_floorf(x); }
inline float ceil(float x) { return __builtin_ceilf(x); }
inline float roundEven(float x) { return __builtin_rintf(x); }
inline float sqrt(float x) { return __builtin_sqrtf(x); }
inline float exp2(float x) { return approximate_exp2(x); }
inline float exp(float x) { return approximate_exp2(x * 1.44269504F); }

inline uint floatBitsToUint(float x) { return __builtin_bit_cast(uint, x); }
inline int floatBitsToInt(float x) { return __builtin_bit_cast(int, x); }
inline float intBitsToFloat(int bits) { return __builtin_bit_cast(float, bits); }
inline float uintBitsToFloat(uint bits) { return __builtin_bit_cast(float, bits); }
inline vec4 uintBitsToFloat(uvec4 bits) { return __builtin_bit_cast(vec4, bits); }
inline uvec4 floatBitsToUint(vec4 quad) { return __builtin_bit_cast(uvec4, quad); }

using f16vec2 = Vector<_Float16, 2>;

inline f16vec2 unpackFloat2x16(uint word) { return __builtin_bit_cast(f16vec2, word); }
inline uint packFloat2x16(f16vec2 pair) { return __builtin_bit_cast(uint, pair); }
inline vec2 unpackHalf2x16(uint word) { return __builtin_convertvector(unpackFloat2x16(word), vec2); }
inline uint packHalf2x16(vec2 pair) { return packFloat2x16(__builtin_convertvector(pair, f16vec2)); }

// Both give -1 for 0.
inline int findMSB(uint x) { return 31 - __builtin_clzg(x, 32); }
inline int findLSB(uint x) { return __builtin_ctzg(x, -1); }

inline void umulExtended(uint a, uint b, uint& high, uint& low) {
  high = static_cast<uint>(static_cast<unsigned long long>(a) * b >> 32);
  low = a * b;
}
inline uint uaddCarry(uint a, uint b, uint& carry) {
  carry = a + b < a ? 1 : 0;
  return a + b;
}

// Relaxed, as in GLSL. Each returns the old value.
inline uint atomicAnd(uint& target, uint x) { return __atomic_fetch_and(&target, x, __ATOMIC_RELAXED); }
inline uint atomicOr(uint& target, uint x) { return __atomic_fetch_or(&target, x, __ATOMIC_RELAXED); }
inline uint atomicMin(uint& target, uint x) { return __atomic_fetch_min(&target, x, __ATOMIC_RELAXED); }
inline uint atomicMax(uint& target, uint x) { return __atomic_fetch_max(&target, x, __ATOMIC_RELAXED); }
inline int atomicCompSwap(int& target, int expected, int x) {
  __atomic_compare_exchange_n(&target, &expected, x, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

// CUDA's barrier orders a block's accesses to all memory.
inline void memoryBarrierBuffer() {}

// Clang fuses a multiply and an add only within one expression. In those that are marked, that loses nothing.
#define precise
