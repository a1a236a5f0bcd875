// Ends a product whose depth was split. The left is its parts. Each thread adds those of a quad, in order.
#include "common.glsl"
#include "product.glsl"

void main() {
  const int across = ceil_div(p.columns, 4), quad = group_number() * kThreads + thread_number();
  const int column = 4 * (quad % across), row = quad / across % p.rows, product = quad / across / p.rows;
  if (product >= p.products) return;
  find_product(product);
  const int row_start = output_start_of(row);
  const vec4 residuals = residual_for(row_start, column);
  vec4 sums = vec4(0);
  for (int part = 0; part < p.parts; ++part) {
    const vec4 own = left_quad(index_in_parts(part, product, row, column));
    UNROLL for (int i = 0; i < 4; ++i) sums[i] = add(sums[i], own[i]);
  }
  finish_quad(sums, residuals, row_start, column);
}
