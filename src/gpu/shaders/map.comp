// Some elementwise steps over strided views, in one pass. With no steps, it is a copy.
#version 450
#include "common.glsl"
#include "functions.glsl"

layout(constant_id = 0) const int kInputs = 1;
layout(constant_id = 1) const int kSteps = 0;
// A byte each: the function, and its three operands. Those count the inputs, then from kMostMapInputs the steps.
layout(constant_id = 2) const int kStep0 = 0;
layout(constant_id = 3) const int kStep1 = 0;
layout(constant_id = 4) const int kStep2 = 0;
layout(constant_id = 5) const int kStep3 = 0;
layout(constant_id = 6) const int kStep4 = 0;
layout(constant_id = 7) const int kStep5 = 0;
layout(constant_id = 8) const int kStep6 = 0;
layout(constant_id = 9) const int kStep7 = 0;

layout(binding = 0) uniform Parameters { MapParameters p; };
INPUT(2, x0)
INPUT(3, x1)
INPUT(4, x2)
INPUT(5, x3)
INPUT(6, x4)
INPUT(7, x5)
INPUT(8, x6)
INPUT(9, x7)
INPUT(10, x8)

float values[kMostMapInputs + kMostMapSteps];

float mean_of_inputs() {
  Wide sum = widen(values[0]);
  [[unroll]] for (int i = 1; i < kInputs; ++i) sum = plus(sum, widen(values[i]));
  return mean_of(sum, widen(kInputs));
}

float inverse_deviation(float a, float b, float epsilon) {
  const Wide variance = plus(times(widen(a), widen(a)), times(widen(b), widen(negated(b))));
  return divide(1, square_root(plus(variance, widen(epsilon))));
}

float scaled_distance(float a, float b, float c) {
  const float distance = subtract(a, b);
  precise const float halved = 0.5 * a - 0.5 * b;
  const bool overflows = is_infinite(distance);
  const float product = multiply(overflows ? halved : distance, c);
  return overflows ? 2 * product : product;
}

float apply(int function, float a, float b, float c, float alpha, float beta) {
  if (function <= kNeg) return activate(function, a, alpha, beta);
  switch (function) {
    case kAffine: return add(multiply(alpha, a), beta);
    case kConstant: return alpha;
    case kFloor:
    case kCeil:
    case kRound: return whole_number(function, a);
    case kSign: return is_positive(a) ? 1 : is_negative(a) ? -1 : a;
    case kToBool: return float(!is_zero(a));
    case kIsNan: return float(is_nan(a));
    case kIsInfinite: return !is_infinite(a) ? 0 : is_negative(a) ? alpha : beta;
    case kMeanOfInputs: return mean_of_inputs();
    case kPow: return power(a, b);
    case kEqual: return float(is_equal(a, b));
    case kLess: return float(is_less(a, b));
    case kLessOrEqual: return float(is_less(a, b) || is_equal(a, b));
    case kInverseDeviation: return inverse_deviation(a, b, alpha);
    case kWhere: return is_zero(a) ? c : b;
    case kScaledDistance: return scaled_distance(a, b, c);
  }
  return combine(function, a, b);
}

void map_element(int index) {
  ivec4 at[3] = p.offsets;
  for (int axis = p.rank - 1; axis >= 0; --axis) {
    const int outer = axis > 0 ? int(uint(index) / uint(p.axes[3 * axis].x)) : 0;
    const int place = index - outer * p.axes[3 * axis].x;
    at[0] += place * p.axes[3 * axis];
    if (kInputs > 2) at[1] += place * p.axes[3 * axis + 1];
    if (kInputs > 6) at[2] += place * p.axes[3 * axis + 2];
    index = outer;
  }

  values[0] = kInputs > 0 ? x0(at[0].z) : 0;
  if (kInputs > 1) values[1] = x1(at[0].w);
  if (kInputs > 2) values[2] = x2(at[1].x);
  if (kInputs > 3) values[3] = x3(at[1].y);
  if (kInputs > 4) values[4] = x4(at[1].z);
  if (kInputs > 5) values[5] = x5(at[1].w);
  if (kInputs > 6) values[6] = x6(at[2].x);
  if (kInputs > 7) values[7] = x7(at[2].y);
  if (kInputs > 8) values[8] = x8(at[2].z);

  // The driver unrolls this and folds the codes, which leaves only the steps' own arithmetic.
  const int codes[kMostMapSteps] = {kStep0, kStep1, kStep2, kStep3, kStep4, kStep5, kStep6, kStep7};
  float result = values[0];
  [[unroll]] for (int i = 0; i < kSteps; ++i) {
    const ivec4 code = ivec4(codes[i]) >> ivec4(0, 8, 16, 24) & 255;
    result = apply(code.x, values[code.y], values[code.z], values[code.w], p.constants[i].x, p.constants[i].y);
    values[kMostMapInputs + i] = result;
  }
  store_output(at[0].y, result);
}

void main() {
  const int first = group_number() * kThreads * kMapElementsPerThread;
  const int end = min(first + kThreads * kMapElementsPerThread, p.count);
  for (int index = first + thread_number(); index < end; index += kThreads) map_element(index);
}
