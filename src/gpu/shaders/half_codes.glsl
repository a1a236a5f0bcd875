// A right matrix's codes as float16, for matrix units. Each weight is rounded once, as the model's type asks.

// A block's scale, and zero_word_at(). They are left as they came, since any use would wait for the loads.
uvec4 block_factors_at(int column, int k) {
  return uvec4(uint(scale_codes[block_of(column, k)]), zero_word_at(column, k), 0);
}

// The two codes at bit `shift` of each half. As in level_of, they are put under the exponent of 1024 or of 64.
uint pair_of_weights(uint word, int shift, uvec4 block) {
  const uvec2 factors = uvec2(block.x, zero_code_in(block.yz)) * 0x10001u;
  const uint bases = shift == 0 ? 0x64006400u : 0x54005400u;
  const uint biased = masked_into(bases, word, code_mask() * 0x10001u << shift);
  precise const f16vec2 levels = unpackFloat2x16(biased) - unpackFloat2x16(bases | factors.y << shift);
  precise const f16vec2 weights = levels * unpackFloat2x16(factors.x);
  return packFloat2x16(weights);
}

// Eight weights, from one word of nibbles or two of bytes.
uvec4 halves_of_codes(uvec2 words, uvec4 block) {
  uvec4 pairs;
  UNROLL for (int i = 0; i < 4; ++i) {
    pairs[i] = kForm == kNibbles ? pair_of_weights(words.x >> 8 * (i / 2), 4 * (i % 2), block)
                                 : pair_of_weights(words[i / 2] >> 8 * (i % 2), 0, block);
  }
  return pairs;
}
