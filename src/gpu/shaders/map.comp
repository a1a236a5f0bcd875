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
// If a thread takes a quad along the last axis: a bit for the output, and one for each input that does not repeat an
// element there.
SPECIALIZED(10, int, kInQuads, 0)

PARAMETERS(MapParameters)
QUAD_INPUT(2, x0)
QUAD_INPUT(3, x1)
QUAD_INPUT(4, x2)
QUAD_INPUT(5, x3)
QUAD_INPUT(6, x4)
QUAD_INPUT(7, x5)
QUAD_INPUT(8, x6)
QUAD_INPUT(9, x7)
QUAD_INPUT(10, x8)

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

// As MapParameters::offsets.
ivec4 at[3];

void find_element(int index) {
  UNROLL for (int i = 0; i < 3; ++i) at[i] = p.offsets[i];
  for (int axis = p.rank - 1; axis >= 0; --axis) {
    const int outer = axis > 0 ? int(uint(index) / uint(p.axes[3 * axis].x)) : 0;
    const int place = index - outer * p.axes[3 * axis].x;
    at[0] += place * p.axes[3 * axis];
    if (kInputs > 2) at[1] += place * p.axes[3 * axis + 1];
    if (kInputs > 6) at[2] += place * p.axes[3 * axis + 2];
    index = outer;
  }
}

vec4 quads[kMostMapInputs];

#define LOAD(number, index)                                                     \
  quads[number] = number >= kInputs                   ? vec4(0)                 \
                  : (kInQuads >> number + 1 & 1) != 0 ? x##number##_quad(index) \
                                                      : vec4(x##number(index));

void load_inputs() {
  LOAD(0, at[0].z)
  LOAD(1, at[0].w)
  LOAD(2, at[1].x)
  LOAD(3, at[1].y)
  LOAD(4, at[1].z)
  LOAD(5, at[1].w)
  LOAD(6, at[2].x)
  LOAD(7, at[2].y)
  LOAD(8, at[2].z)
}

// For the first element of each quad, which then turn by one.
float next_result() {
  UNROLL for (int i = 0; i < kMostMapInputs; ++i) {
    values[i] = quads[i].x;
    if ((kInQuads >> i + 1 & 1) != 0) quads[i] = quads[i].yzwx;
  }
  if ((kStep0 & 255) == kMeanOfInputs) return mean_of_inputs();
  // The driver unrolls this and folds the codes, which leaves only the steps' own arithmetic. A test of `i` in here
  // would keep Mesa from that.
  const int codes[kMostMapSteps] = {kStep0, kStep1, kStep2, kStep3, kStep4, kStep5, kStep6, kStep7};
  float result = values[0];
  UNROLL for (int i = 0; i < min(kSteps, kMostMapSteps); ++i) {
    const ivec4 code = ivec4(codes[i]) >> ivec4(0, 8, 16, 24) & 255;
    const float a = value_of(code.y), b = value_of(code.z);
    if (code.x >= kAdd && code.x <= kMul) {
      result = combine(code.x, a, b);
    } else {
      result = apply(code.x, a, b, value_of(code.w), p.constants[i].x, p.constants[i].y);
    }
    values[kMostMapInputs + i] = result;
  }
  return result;
}

void main() {
  const int first = group_number() * kThreads * kMapElementsPerThread;
  const int end = min(first + kThreads * kMapElementsPerThread, p.count);
  const int width = kInQuads != 0 ? 4 : 1;
  DONT_UNROLL for (int index = first + width * thread_number(); index < end; index += width * kThreads) {
    find_element(index);
    load_inputs();
    vec4 results = quads[0];
    DONT_UNROLL for (int i = 0; i < width && kSteps > 0; ++i) results = vec4(results.yzw, next_result());
    if (kInQuads != 0) {
      store_quad(at[0].y, results);
    } else {
      store_output(at[0].y, results.w);
    }
  }
}
