// Turns pairs of features by their token's angles. A position that the tables lack reads nothing, and is reported.
#include "common.glsl"
#include "arithmetic.glsl"
#include "status.glsl"

PARAMETERS(RotaryParameters)
INPUT(3, x)
INPUT(4, cosines)
INPUT(5, sines)
INDEX_INPUT(6, positions)

int sum_of(ivec4 terms) { return terms.x + terms.y + terms.z + terms.w; }

void main() {
  const int element = group_number() * kThreads + thread_number();
  if (element >= p.count) return;
  const int row = element / p.sizes.w, head = row / p.sizes.z;
  const ivec4 place = ivec4(head / p.sizes.y, head % p.sizes.y, row % p.sizes.z, element % p.sizes.w);
  const int at = p.input_offset + sum_of(place * p.input_steps);
  const ivec4 steps = place.xzxz * p.position_steps;
  const int position = steps.z + steps.w + (p.has_positions != 0 ? positions(steps.x + steps.y) : 0);

  float value = x(at);
  if (!is_within(position, p.table_rows)) {
    report(p.check, position);
  } else if (place.w < 2 * p.pairs) {
    const int spacing = p.interleaved != 0 ? 1 : p.pairs;
    const bool is_second = place.w / spacing % 2 == 1;
    const int angle = position * p.table_step + (p.interleaved != 0 ? place.w / 2 : place.w % p.pairs);
    const float partner = is_second ? x(at - spacing) : negated(x(at + spacing));
    value = add(multiply(value, cosines(angle)), multiply(partner, sines(angle)));
  }
  store_output(p.output_offset + sum_of(place * p.output_steps), value);
}
