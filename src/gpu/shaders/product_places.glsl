// Where the elements of a product lie. A matrix is a batch of images of one pixel, so all of this serves convolutions.

SPECIALIZED(0, int, kTraits, 0)

PARAMETERS(ProductParameters)

bool has(int trait) { return (kTraits & trait) != 0; }

// As ProductParameters::offsets, for the workgroup's product.
ivec4 starts;

void find_product(int product) {
  starts = p.offsets;
  starts.x += product * p.bias_step;
  for (int axis = p.batch_rank - 1; axis >= 0; product /= p.batch[axis--].x)
    starts.yzw += product % p.batch[axis].x * p.batch[axis].yzw;
}

int sum_of(ivec3 terms) { return terms.x + terms.y + terms.z; }

// Of a number that is not negative. The divisor is a multiplier and a shift, since a GPU has no instruction for this.
int divided(int number, ivec2 divisor) {
  uint high, low;
  umulExtended(uint(number), uint(divisor.x), high, low);
  return int(high + uint(number) >> divisor.y);
}

// The item, and the pixel down and across.
ivec3 pixel_of(int row) {
  const int line = divided(row, p.pixel_divisors.xy), item = divided(line, p.pixel_divisors.zw);
  return ivec3(item, line - item * p.window.sizes.z, row - line * p.window.sizes.w);
}

// The corner of a row's window, and where that is in the left.
ivec3 corner_of(int row) {
  const ivec3 pixel = pixel_of(row);
  const ivec2 corner = pixel.yz * p.window.strides.xy - p.window.strides.zw;
  return ivec3(corner, starts.y + sum_of(ivec3(pixel.x, corner) * p.window.input_steps.xyz));
}

int output_start_of(int row) { return starts.w + sum_of(pixel_of(row) * p.window.output_steps.xyz); }

// A step of the depth.
struct Term {
  ivec2 reach;  // From a window's corner.
  int left;     // Likewise.
  int right;    // From a column's start.
};

Term term_at(int k) {
  ivec3 tap = ivec3(0, 0, k);
  if (has(kHasWindow)) {
    const int number = divided(k, p.term_divisors.xy), down = divided(number, p.term_divisors.zw);
    tap = ivec3(down, number - down * p.window.taps.y, k - number * p.channels);
  }
  const ivec3 reach = tap * ivec3(p.window.taps.zw, 1);
  return Term(reach.xy, sum_of(reach * p.window.input_steps.yzw), sum_of(tap * p.window.filter_steps.xyz));
}

bool is_in_image(ivec3 corner, Term term) {
  return !has(kHasWindow) || all(lessThan(uvec2(corner.xy + term.reach), uvec2(p.window.sizes.xy)));
}

int start_of_column(int column) { return starts.z + column * p.window.filter_steps.w; }

// As kGivesParts says.
int index_in_parts(int part, int product, int row, int column) {
  return ((part * p.products + product) * p.rows + row) * (p.columns + 3 & ~3) + column;
}
