// As map.comp, for integers. With no steps, it copies or converts.
#include "common.glsl"
#include "integers.glsl"
#include "status.glsl"

SPECIALIZED(0, int, kInputs, 1)
SPECIALIZED(1, int, kSteps, 0)
SPECIALIZED(2, int, kStep0, 0)
SPECIALIZED(3, int, kStep1, 0)

PARAMETERS(MapParameters)
ANY_INPUT(3, x0)
ANY_INPUT(4, x1)
ANY_INPUT(5, x2)

uvec2 first_input, second_input, third_input, result;

uvec2 value_of(int operand) {
  return operand == 0 ? first_input : operand == 1 ? second_input : operand == 2 ? third_input : result;
}

uvec2 divided(int function, uvec2 a, uvec2 b) {
  if (is_nought(b)) {
    report(p.check, nearest_int(int(a.x), int(a.y)));
    return b;
  }
  const uvec2 whole = integer_quotient(a, b);
  const uvec2 rest = combine_integers(kSub, a, wrapping_product(whole, b));
  const bool wraps = function == kModulo && !is_nought(rest) && is_below_zero(rest) != is_below_zero(b);
  return function == kDiv ? whole : wraps ? integer_sum(rest, b) : rest;
}

uvec2 take_step(int step) {
  const int function = step & 255;
  const uvec2 a = value_of(step >> 8 & 255), b = value_of(step >> 16 & 255);
  switch (function) {
    case kConstant: return uvec2(0);
    case kClamp: return is_below_zero(a) ? uvec2(0) : a;  // Only Relu's.
    case kAbs: return integer_size(a);
    case kNeg: return opposite(a);
    case kSign: return extended(is_below_zero(a) ? -1 : int(!is_nought(a)));
    case kToBool: return extended(int(!is_nought(a)));
    case kEqual: return extended(int(is_nought(a ^ b)));
    case kLess: return extended(int(is_integer_less(a, b)));
    case kLessOrEqual: return extended(int(!is_integer_less(b, a)));
    case kBitAnd: return a & b;
    case kBitOr: return a | b;
    case kBitXor: return a ^ b;
    case kBitNot: return ~a;
    case kWhere: return is_nought(a) ? value_of(step >> 24 & 255) : b;
    case kDiv:
    case kRemainder:
    case kModulo: return divided(function, a, b);
  }
  return combine_integers(function, a, b);
}

void map_element(int index) {
  ivec4 at = p.offsets[0];
  int third_at = p.offsets[1].x;
  for (int axis = p.rank - 1; axis >= 0; --axis) {
    const int outer = axis > 0 ? int(uint(index) / uint(p.axes[3 * axis].x)) : 0;
    const int place = index - outer * p.axes[3 * axis].x;
    at += place * p.axes[3 * axis];
    if (kInputs > 2) third_at += place * p.axes[3 * axis + 1].x;
    index = outer;
  }
  first_input = kInputs > 0 ? x0(at.z) : uvec2(0);
  second_input = kInputs > 1 ? x1(at.w) : uvec2(0);
  third_input = kInputs > 2 ? x2(third_at) : uvec2(0);

  result = first_input;
  if (kInputs > 0 && is_float(format_of(3))) result = integer_of_float(float_in(result), format_of(1) == kInt64);
  if (kSteps > 0) result = take_step(kStep0);
  if (kSteps > 1) result = take_step(kStep1);
  store_pair(at.y, is_float(format_of(1)) ? pair_of(float_of_integer(result, format_of(1) == kBfloat16)) : result);
}

void main() {
  const int first = group_number() * kThreads * kMapElementsPerThread;
  const int end = min(first + kThreads * kMapElementsPerThread, p.count);
  for (int index = first + thread_number(); index < end; index += kThreads) map_element(index);
}
