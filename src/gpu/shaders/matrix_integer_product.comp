// The same as integer_product.comp, on matrix units.
#define HAS_MATRIX_UNITS
#define MULTIPLIES_BYTES
#include "common.glsl"
#include "integer_factors.glsl"
#include "matrix_engine.glsl"
#include "integer_tiles.glsl"
