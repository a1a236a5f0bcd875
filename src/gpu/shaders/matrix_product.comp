// The same as tiled_product.comp, on matrix units.
#define HAS_MATRIX_UNITS
#include "common.glsl"
#include "product.glsl"
#include "half_codes.glsl"

SPECIALIZED(5, int, kOperands, kHalfOperands)

#include "matrix_engine.glsl"
#include "float_tiles.glsl"
