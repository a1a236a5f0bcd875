// Buffers of any element type. A shader computes in float32, and these convert as it loads and stores.

// The format of each binding from 1 on, in kFormatBits each. The driver folds every test of it.
SPECIALIZED(kFormatsId, int, kFormats, 0)

int format_of(int slot) { return kFormats >> kFormatBits * (slot - 1) & (1 << kFormatBits) - 1; }

// For the 16-bit formats. Vulkan's unpackHalf2x16 may flush denormals, and need not heed infinities.
float float_of_code(int format, uint code) {
  if (format == kBfloat16) return uintBitsToFloat(code << 16);
  if (kUnpacksHalves) return unpackHalf2x16(code).x;
  const uint size = code & 0x7FFFu;
  const uint normal = (size << 13) + (size >= 0x7C00u ? 224u << 23 : 112u << 23);
  const uint denormal = floatBitsToUint(float(size) * (1. / 16777216));
  return uintBitsToFloat((size < 0x400u ? denormal : normal) | (code & 0x8000u) << 16);
}

vec2 floats_of_codes(int format, uint word) {
  if (format == kFloat16 && kUnpacksHalves) return unpackHalf2x16(word);
  return vec2(float_of_code(format, word & 0xFFFFu), float_of_code(format, word >> 16));
}

vec4 floats_of_codes(int format, uvec2 words) {
  return vec4(floats_of_codes(format, words.x), floats_of_codes(format, words.y));
}

// To the nearest, and on a tie to the even one. Vulkan's packHalf2x16 may round toward zero.
uint code_of_float(int format, float x) {
#ifdef HAS_IEEE_FUNCTIONS
  if (format == kFloat16) return packHalf2x16(vec2(x, 0));
#endif
  const uint bits = floatBitsToUint(x), size = bits & 0x7FFFFFFFu, sign_code = bits >> 16 & 0x8000u;
  const bool is_not_a_number = size > 0x7F800000u;
  if (format == kBfloat16) return sign_code | (is_not_a_number ? 0x7FC0u : size + 0x7FFFu + (size >> 16 & 1u) >> 16);
  const uint normal = min(size - 0x38000000u + 0xFFFu + (size >> 13 & 1u) >> 13, 0x7C00u);
  const uint denormal = uint(roundEven(uintBitsToFloat(min(size, 0x38800000u)) * 16777216));
  return sign_code | (is_not_a_number ? 0x7E00u : size < 0x38800000u ? denormal : normal);
}

uint codes_of_floats(int format, vec2 pair) {
#ifdef HAS_IEEE_FUNCTIONS
  if (format == kFloat16) return packHalf2x16(pair);
#endif
  return code_of_float(format, pair.x) | code_of_float(format, pair.y) << 16;
}

uvec2 codes_of_floats(int format, vec4 quad) {
  return uvec2(codes_of_floats(format, quad.xy), codes_of_floats(format, quad.zw));
}

bool is_byte(int format) { return format == kByte || format == kSignedByte; }

// For all formats but kInt64, as is element_of.
int word_of(int format, int index) {
  return index >> (format == kWord || format == kInt32 ? 0 : is_byte(format) ? 2 : 1);
}

int byte_of(int format, uint word, int index) {
  const uint top = word << 24 - 8 * (index & 3);
  return format == kByte ? int(top >> 24) : int(top) >> 24;
}

float element_of(int format, uint word, int index) {
  if (format == kWord) return uintBitsToFloat(word);
  if (format == kInt32) return float(int(word));
  if (is_byte(format)) return float(byte_of(format, word, index));
  return float_of_code(format, word >> 16 * (index & 1) & 0xFFFFu);
}

// An index that is out of an int's range stays out of any array's.
int nearest_int(int low, int high) { return high == low >> 31 ? low : high < 0 ? 1 << 31 : ~(1 << 31); }

// Declares the buffer name_words, and the function name(index), which gives an element as a float.
#define INPUT(slot, name)               \
  READ_BUFFER(slot, uint, name##_words) \
  float name(int index) { return element_of(format_of(slot), name##_words[word_of(format_of(slot), index)], index); }

// For floats, also name_quad(index), which gives four from a multiple of four on, in one load.
#define QUAD_INPUT(slot, name)                                                       \
  INPUT(slot, name)                                                                  \
  READ_BUFFER(slot, uvec2, name##_pairs)                                             \
  READ_BUFFER(slot, uvec4, name##_chunks)                                            \
  vec4 name##_quad(int index) {                                                      \
    if (format_of(slot) == kWord) return uintBitsToFloat(name##_chunks[index >> 2]); \
    return floats_of_codes(format_of(slot), name##_pairs[index >> 2]);               \
  }

// The same as INPUT for int32 and int64, as an int.
#define INDEX_INPUT(slot, name)                                               \
  READ_BUFFER(slot, int, name##_words)                                        \
  int name(int index) {                                                       \
    if (format_of(slot) != kInt64) return name##_words[index];                \
    return nearest_int(name##_words[2 * index], name##_words[2 * index + 1]); \
  }

// Every shader's output has slot 1.
WRITE_BUFFER(1, uint, output_words)
WRITE_BUFFER(1, uint16_t, output_codes)
WRITE_BUFFER(1, uvec2, output_pairs)
WRITE_BUFFER(1, uvec4, output_chunks)

#ifdef STORES_BYTES
WRITE_BUFFER(1, uint8_t, output_bytes)

void store_byte(int index, uint value) { output_bytes[index] = uint8_t(value); }
#else
// Other threads write the other bytes of this word.
void store_byte(int index, uint value) {
  atomicAnd(output_words[index >> 2], ~(255u << 8 * (index & 3)));
  atomicOr(output_words[index >> 2], (value & 255u) << 8 * (index & 3));
}
#endif

// For floats and bytes.
void store_output(int index, float value) {
  const int format = format_of(1);
  if (format == kWord) {
    output_words[index] = floatBitsToUint(value);
  } else if (is_byte(format)) {
    store_byte(index, uint(int(value)));
  } else {
    output_codes[index] = uint16_t(code_of_float(format, value));
  }
}

// For floats, from a multiple of four on.
void store_quad(int index, vec4 values) {
  if (format_of(1) == kWord) {
    output_chunks[index >> 2] = floatBitsToUint(values);
  } else {
    output_pairs[index >> 2] = codes_of_floats(format_of(1), values);
  }
}
