// Softmax and the norms, over rows.
#version 450
#include "common.glsl"
#include "functions.glsl"
#include "fold.glsl"

layout(constant_id = 0) const int kFunction = kRowSoftmax;

layout(binding = 0) uniform Parameters { RowParameters p; };
layout(binding = 1) writeonly buffer Output { float y[]; };
layout(binding = 2) readonly buffer Input { float x[]; };
layout(binding = 3) readonly buffer Scale { float scale[]; };
layout(binding = 4) readonly buffer Bias { float bias[]; };

int lane, start, count;

int at(int i) { return start + i * p.step; }

float over_row(int function, float value) { return fold_lanes(function, value, lane, p.lanes, 1); }

void softmax() {
  float largest = -infinity();
  for (int i = lane; i < count; i += p.lanes) largest = combine(kMax, largest, x[at(i)]);
  largest = over_row(kMax, largest);
  // A winner's term is 1. Counting those apart keeps the digits of a probability that is nearly 1.
  float others = 0, winners = 0;
  for (int i = lane; i < count; i += p.lanes) {
    const float distance = x[at(i)] - largest;
    winners += float(distance == 0);
    others += distance == 0 ? 0 : exp(distance);
  }
  precise const float beyond_one = over_row(kAdd, others) + (over_row(kAdd, winners) - 1);
  const float adjustment = kFunction == kRowSoftmax ? 1 / (1 + beyond_one) : log_one_plus(beyond_one);
  for (int i = lane; i < count; i += p.lanes) {
    precise const float distance = x[at(i)] - largest;
    y[at(i)] = kFunction == kRowSoftmax ? exp(distance) * adjustment : distance - adjustment;
  }
}

void norm() {
  float mean = 0;
  if (kFunction == kRowLayerNorm) {
    for (int i = lane; i < count; i += p.lanes) mean += x[at(i)];
    mean = over_row(kAdd, mean) / p.count;
  }
  float squares = 0;
  for (int i = lane; i < count; i += p.lanes) squares += (x[at(i)] - mean) * (x[at(i)] - mean);
  const float factor = inversesqrt(over_row(kAdd, squares) / p.count + p.epsilon);
  for (int i = lane; i < count; i += p.lanes)
    y[at(i)] = (x[at(i)] - mean) * factor * scale[i] + (p.has_bias != 0 ? bias[i] : 0);
}

void main() {
  const int row = group_number() * (kThreads / p.lanes) + thread_number() / p.lanes;
  lane = thread_number() % p.lanes;
  start = row / p.step * p.count * p.step + row % p.step;
  count = row < p.rows ? p.count : 0;
  if (kFunction <= kRowLogSoftmax) {
    softmax();
  } else {
    norm();
  }
}
