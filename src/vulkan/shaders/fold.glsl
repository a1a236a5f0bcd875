shared float partial_results[kThreads];

// Folds the values of `lanes` threads, which are `spacing` apart, and gives each the result. The number of lanes is a
// power of two. Every thread of the workgroup must call it.
float fold_lanes(int function, float value, int lane, int lanes, int spacing) {
  const int thread = thread_number();
  partial_results[thread] = value;
  barrier();
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    if (lane < distance)
      partial_results[thread] = combine(function, partial_results[thread], partial_results[thread + distance * spacing]);
    barrier();
  }
  const float result = partial_results[thread - lane * spacing];
  barrier();
  return result;
}
