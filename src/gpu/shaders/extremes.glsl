// Sums of products take the device's own arithmetic, which may flush denormals. If so, a workgroup notes the sizes of
// the factors that it reads, to tell afterwards which sums that may have spoilt. Those are worked out again in wide
// numbers.

// As magnitude_bits. The smallest is one less, so that zero wraps round and does not count.
uint own_smallest = ~0u;
uint own_largest = 0;
shared uint group_smallest;
shared uint group_largest;

// Every thread must call this, and then pass a barrier before share_extremes.
void start_extremes() {
  if (thread_number() != 0) return;
  group_smallest = ~0u;
  group_largest = 0;
}

void note_largest(float factor) { own_largest = max(own_largest, magnitude_bits(factor)); }

void note(float factor) {
  own_smallest = min(own_smallest, magnitude_bits(factor) - 1);
  note_largest(factor);
}

void note(vec4 factors) {
  UNROLL for (int i = 0; i < 4; ++i) note(factors[i]);
}

// The group's extremes are known after the next barrier.
void share_extremes() {
  atomicMin(group_smallest, own_smallest);
  atomicMax(group_largest, own_largest);
}

// Whether flushing may have cost a sum of this many terms a millionth of its size. Each term loses at most 2^-126 times
// its other factor. Nothing that counts is lost unless a factor is tiny: three of 2^-36 still make a normal number.
bool may_have_flushed(float sum, int terms) {
  if (group_smallest >= floatBitsToUint(power_of_two(-36))) return false;
  const uint largest = max(group_largest, floatBitsToUint(1.));
  // Infinity times a flushed number is NaN.
  return is_nan(sum) || int(magnitude_bits(sum) >> 23) < int(largest >> 23) + findMSB(terms) - 103;
}
