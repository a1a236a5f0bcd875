// Some elementwise steps over strided views, in one pass. With no steps, it is a copy.
#include "common.glsl"
#include "functions.glsl"

SPECIALIZED(0, int, kInputs, 1)
SPECIALIZED(1, int, kSteps, 0)
// A byte each: the function, and its three operands. Those count the inputs, then from kMostMapInputs the steps.
SPECIALIZED(2, int, kStep0, 0)
SPECIALIZED(3, int, kStep1, 0)
SPECIALIZED(4, int, kStep2, 0)
SPECIALIZED(5, int, kStep3, 0)
SPECIALIZED(6, int, kStep4, 0)
SPECIALIZED(7, int, kStep5, 0)
SPECIALIZED(8, int, kStep6, 0)
SPECIALIZED(9, int, kStep7, 0)

PARAMETERS(MapParameters)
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

// An index that the compiler does not know would move the values from registers to memory.
float value_of(int operand) {
  float value = values[0];
  UNROLL for (int i = 1; i < kMostMapInputs + kMostMapSteps; ++i) value = operand == i ? values[i] : value;
  return value;
}

float mean_of_inputs() {
  Wide sum = widen(values[0]);
  UNROLL for (int i = 1; i < min(kInputs, kMostMapInputs); ++i) sum = plus(sum, widen(values[i]));
  return mean_of(sum, widen(kInputs));
}

void map_element(int index) {
  ivec4 at[3] = {p.offsets[0], p.offsets[1], p.offsets[2]};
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
  UNROLL for (int i = 0; i < min(kSteps, kMostMapSteps); ++i) {
    const ivec4 code = ivec4(codes[i]) >> ivec4(0, 8, 16, 24) & 255;
    const float a = value_of(code.y), b = value_of(code.z);
    if (code.x >= kAdd && code.x <= kMul) {
      result = combine(code.x, a, b);
    } else if (i == 0 && code.x == kMeanOfInputs) {
      result = mean_of_inputs();
    } else {
      result = apply(code.x, a, b, value_of(code.w), p.constants[i].x, p.constants[i].y);
    }
    values[kMostMapInputs + i] = result;
  }
  store_output(at[0].y, result);
}

void main() {
  const int first = group_number() * kThreads * kMapElementsPerThread;
  const int end = min(first + kThreads * kMapElementsPerThread, p.count);
  for (int index = first + thread_number(); index < end; index += kThreads) map_element(index);
}
