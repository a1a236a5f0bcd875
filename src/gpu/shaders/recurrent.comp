// One step of an RNN, a GRU or an LSTM, in all directions. kUnitLanes threads multiply the state by one unit's rows of
// R, and the first of them then works out that unit.
#include "common.glsl"
#include "functions.glsl"
#include "status.glsl"

SPECIALIZED(0, int, kGates, kLstmCell)
SPECIALIZED(1, int, kPhase, kWholeStep)

PARAMETERS(RecurrentParameters)
// Between a GRU's two phases, these hold its update gates, and its states times the reset gates.
WRITE_BUFFER(3, float, next_states)
WRITE_BUFFER(4, float, cells)
READ_BUFFER(5, float, states)
READ_BUFFER(6, float, projected)  // The input times W.
INPUT(7, recurrence)
INPUT(8, biases)
INPUT(9, peepholes)
INDEX_INPUT(10, lengths)

shared vec4 partial_sums[kThreads];

int direction, unit;

// With activate(), the driver would compile every function once for each gate.
float gate_function(int number, float x) {
  const float alpha = p.alphas[direction][number], beta = p.betas[direction][number];
  switch (p.functions[direction][number]) {
    case kSigmoid: return narrow(sigmoid(x));
    case kTanh: return hyperbolic_tangent(x);
    case kHardSigmoid: return bounded(add(multiply(alpha, x), beta), 0, 1);
    case kLeakyRelu: return is_negative(x) ? multiply(alpha, x) : x;
  }
  return bounded(x, alpha, beta);
}

float clipped(int number, float x) { return gate_function(number, p.clip < 0 ? x : bounded(x, -p.clip, p.clip)); }

// The first half are the input's, and the second the state's.
float bias_of(int side, int gate) {
  return p.has_biases != 0 ? biases(((2 * direction + side) * kGates + gate) * p.hidden + unit) : 0;
}

float with_peephole(int gate, float sum, float cell) {
  return p.has_peepholes != 0 ? add(sum, multiply(peepholes((3 * direction + gate) * p.hidden + unit), cell)) : sum;
}

bool is_in_phase(int gate) { return gate < kGates && (kPhase == kWholeStep || (gate == 2) == (kPhase == kAfterReset)); }

// The first lane gets each gate's product with the state that starts at `first`.
vec4 products_with_state(int first, bool is_active) {
  const int thread = thread_number(), lane = thread % kUnitLanes;
  vec4 sums = vec4(0);
  for (int i = lane; i < p.hidden && is_active; i += kUnitLanes) {
    const float factor = kPhase == kAfterReset ? cells[first + i] : states[first + i];
    UNROLL for (int gate = 0; gate < 4; ++gate) {
      const int row = (direction * kGates + gate) * p.hidden + unit;
      if (is_in_phase(gate)) sums[gate] = add(sums[gate], multiply(factor, recurrence(row * p.hidden + i)));
    }
  }
  for (int distance = kUnitLanes / 2; distance > 0; distance /= 2) {
    if (lane >= distance && lane < 2 * distance) partial_sums[thread] = sums;
    barrier();
    UNROLL for (int gate = 0; gate < 4; ++gate) {
      if (lane < distance) sums[gate] = add(sums[gate], partial_sums[thread + distance][gate]);
    }
  }
  return sums;
}

// The gates are input, output, forget and candidate.
float advance_lstm(int own, vec4 sums) {
  const float before = cells[own];
  const float input_gate = clipped(0, with_peephole(0, sums.x, before));
  const float kept = p.couples_gates != 0 ? subtract(1, input_gate) : clipped(0, with_peephole(2, sums.z, before));
  const float cell = add(multiply(kept, before), multiply(input_gate, clipped(1, sums.w)));
  cells[own] = cell;
  return multiply(gate_function(2, cell), clipped(0, with_peephole(1, sums.y, cell)));
}

// The gates are update, reset and candidate.
float advance_gru(int own, vec4 sums, float from_input, float from_state) {
  const float update = kPhase == kAfterReset ? next_states[own] : clipped(0, sums.x);
  const float reset = kPhase == kAfterReset ? 1 : clipped(0, sums.y);
  if (kPhase == kOpenGates) {
    cells[own] = multiply(reset, states[own]);
    return update;
  }
  const float candidate = clipped(1, add(from_input, multiply(reset, from_state)));
  return add(multiply(subtract(1, update), candidate), multiply(update, states[own]));
}

void main() {
  const int own = group_number() * (kThreads / kUnitLanes) + thread_number() / kUnitLanes;
  const bool exists = own < p.directions * p.batch * p.hidden;
  const int item = own / p.hidden % p.batch;
  direction = own / p.hidden / p.batch;
  unit = own % p.hidden;
  const int given_steps = p.has_lengths != 0 ? lengths(item) : p.steps;
  const int steps = is_within(given_steps, p.steps + 1) ? given_steps : 0;
  const vec4 products = products_with_state(own - unit, exists && p.number < steps);
  if (!exists || thread_number() % kUnitLanes != 0) return;
  if (steps != given_steps) report(p.check, given_steps);

  const bool has_ended = p.number >= steps, is_backward = direction == 1 || p.is_reverse != 0;
  const ivec3 place = ivec3(is_backward && !has_ended ? steps - 1 - p.number : p.number, item, direction);
  float state = 0;
  if (has_ended) {
    // As in ONNX Runtime, an item of no steps ends with zeros.
    next_states[own] = steps > 0 ? states[own] : 0;
    if (steps == 0) cells[own] = 0;
  } else {
    const ivec3 row = place * p.row_steps.xyz;
    vec4 from_input = vec4(0), from_state = vec4(0), sums = vec4(0);
    UNROLL for (int gate = 0; gate < 4; ++gate) {
      if (!is_in_phase(gate)) continue;
      from_input[gate] = add(projected[row.x + row.y + row.z + gate * p.hidden + unit], bias_of(0, gate));
      from_state[gate] = add(products[gate], bias_of(1, gate));
      sums[gate] = add(from_input[gate], from_state[gate]);
    }
    state = kGates == kLstmCell  ? advance_lstm(own, sums)
            : kGates == kGruCell ? advance_gru(own, sums, from_input.z, from_state.z)
                                 : clipped(0, sums.x);
    next_states[own] = state;
  }
  const ivec3 at = place * p.output_steps.xyz;
  if (p.has_output != 0 && kPhase != kOpenGates) store_output(at.x + at.y + at.z + unit, state);
}
