// Folds by kAdd, kMul, kMax or kMin. The last two need no wide numbers, and keep a plain float in the fraction.

shared Wide partial_results[kThreads];

bool is_extreme(int function) { return function == kMax || function == kMin; }

Wide fold(int function, Wide a, Wide b) {
  if (is_extreme(function)) return Wide(combine(function, a.fraction, b.fraction), 0);
  return function == kAdd ? plus(a, b) : times(a, b);
}

// Folds the values of `lanes` threads, which are `spacing` apart, and gives each the result. The number of lanes is a
// power of two. Every thread of the workgroup must call it.
Wide fold_lanes(int function, Wide value, int lane, int lanes, int spacing) {
  const int thread = thread_number();
  partial_results[thread] = value;
  barrier();
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    if (lane < distance)
      partial_results[thread] = fold(function, partial_results[thread], partial_results[thread + distance * spacing]);
    barrier();
  }
  const Wide result = partial_results[thread - lane * spacing];
  barrier();
  return result;
}

float largest_of_lanes(float value, int lane, int lanes) {
  return fold_lanes(kMax, Wide(value, 0), lane, lanes, 1).fraction;
}
