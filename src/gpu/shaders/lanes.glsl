// Threads that work on one result, and swap values. Every thread of the workgroup must call these functions.
#ifndef LOADSTONE_LANES_GLSL
#define LOADSTONE_LANES_GLSL

shared uint exchanged[kThreads];

// The value of the thread whose number differs from this one's in the bit `distance`.
uint exchange(uint value, int distance) {
  if (distance < kSubgroupSize) return shuffle_xor(value, distance);
  exchanged[thread_number()] = value;
  barrier();
  const uint other = exchanged[thread_number() ^ distance];
  barrier();
  return other;
}

float exchange_float(float value, int distance) { return uintBitsToFloat(exchange(floatBitsToUint(value), distance)); }

// These give each of `lanes` neighbouring threads the result. That number is a power of two.

float sum_of_lanes(float value, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) value = add(value, exchange_float(value, distance));
  return value;
}

// It passes NaN on.
float largest_of_lanes(float value, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) value = maximum(value, exchange_float(value, distance));
  return value;
}

#endif
