// What the host and the shaders agree on. The host's compiler reads this file, and so does each API's.
//
// The structs are read with std140's layout, so their vectors come first. Steps and offsets count elements.
#if defined(__cplusplus) && !defined(LOADSTONE_IN_SHADER)
#pragma once

#include <array>

namespace loadstone::gpu::shader {

struct alignas(16) IntegerQuad : std::array<int, 4> {};
struct alignas(16) FloatQuad : std::array<float, 4> {};
using ivec4 = IntegerQuad;
using vec4 = FloatQuad;
#endif

// The size of every workgroup. Vulkan promises no more.
const int kThreads = 128;
// The buffers of one launch.
const int kMostBuffers = 10;
// Left after joining those that lie side by side.
const int kMostAxes = 8;
// Every shader may have this specialization constant, which says how each of its buffers stores an element. A byte is a
// bool or a uint8. An API's own constants have the ids after it.
const int kFormatsId = 100;
const int kWord = 0, kFloat16 = 1, kBfloat16 = 2, kByte = 3, kInt64 = 4, kSignedByte = 5, kInt32 = 6;
const int kFormatBits = 3;
// A longer run of additions could lose 1e-4 of its terms to rounding.
const int kLongestRun = 1024;
// Matrix units cut their sums short. In a longer run, that could cost more than rounding to float16 does.
const int kLongestMatrixRun = 4096;

// Functions of one number. Those up to kNeg are kernels::Unary. A bool is read as a float of 0 or 1.
const int kIdentity = 0, kClamp = 1, kLeakyRelu = 2, kHardSigmoid = 3, kHardSwish = 4, kSigmoid = 5, kSwish = 6,
          kTanh = 7, kGelu = 8, kGeluTanh = 9, kErf = 10, kElu = 11, kSoftplus = 12, kMish = 13, kExp = 14, kLog = 15,
          kSin = 16, kCos = 17, kSqrt = 18, kSquare = 19, kReciprocal = 20, kAbs = 21, kNeg = 22;
const int kAffine = 32;    // alpha * x + beta
const int kConstant = 33;  // alpha
const int kFloor = 34, kCeil = 35, kRound = 36, kSign = 37, kAtan = 38, kToBool = 39, kIsNan = 40;
const int kIsInfinite = 41;  // alpha for minus infinity, beta for plus, and otherwise 0.
const int kMeanOfInputs = 42;
// Of two. Those up to kPRelu are kernels::Binary, counted from kAdd.
const int kAdd = 64, kSub = 65, kMul = 66, kDiv = 67, kMax = 68, kMin = 69, kPRelu = 70;
const int kPow = 80, kEqual = 81, kLess = 82, kLessOrEqual = 83;
const int kInverseDeviation = 84;  // 1 / sqrt(a^2 - b^2 + alpha), where the squares do not overflow.
const int kQuantize = 85;          // round(a) + b, kept from alpha to beta. NaN gives alpha.
// These are only for integers. A remainder has the dividend's sign, and a modulo the divisor's.
const int kRemainder = 86, kModulo = 87, kBitAnd = 88, kBitOr = 89, kBitXor = 90, kBitNot = 91;
// Of three.
const int kWhere = 96;
const int kScaledDistance = 97;  // (a - b) * c, where the difference does not overflow.

const int kMostMapInputs = 9;
const int kMostMapSteps = 8;
const int kMapElementsPerThread = 4;  // A quad, if they are neighbours.

const int kMostIntegerInputs = 3;
const int kMostIntegerSteps = 2;

// An axis is its size, the output's step and each input's. The offsets have that form too.
struct MapParameters {
  ivec4 axes[3 * kMostAxes];
  ivec4 offsets[3];
  vec4 constants[kMostMapSteps];  // alpha and beta
  int rank;
  int count;
  int check;  // For integers: what to report of a division by zero.
};

// What is folded: x, |x|, x^2 or exp(x), after subtracting each result's centre if it has one. The last kind is what an
// earlier pass left in parts.
const int kTermValue = 0, kTermMagnitude = 1, kTermSquare = 2, kTermExponential = 3, kTermPart = 4;
const int kTermNumber = 5;  // For an extreme: x, or 0 for NaN.

// What a fold of integers or an ArgMax gives.
const int kFoldedValue = 0, kFirstPosition = 1, kLastPosition = 2;

// An axis is its size and the input's step. Each result is folded in `parts`, and the output is [parts][results].
// If there are several, each takes two words, or in exact_reduce.comp four.
struct ReduceParameters {
  ivec4 kept[kMostAxes];
  ivec4 folded[kMostAxes];
  int kept_rank;
  int folded_rank;
  int results;
  int count;
  int parts;
  int per_part;
  int lanes;           // The threads that share a part.
  int lanes_adjacent;  // Otherwise neighbouring threads take neighbouring results.
  int divisor;         // Of a mean.
};

const int kRowSoftmax = 0, kRowLogSoftmax = 1, kRowLayerNorm = 2, kRowRmsNorm = 3;

struct RowParameters {
  int rows;
  int count;
  int step;  // Between a row's elements. That many rows are interleaved.
  int lanes;
  int has_bias;
  float epsilon;
};

// The input is [item][pixel][channel]. A strip is some of one channel's pixels.
struct GroupNormParameters {
  int items;
  int pixels;
  int channels;
  int per_group;  // Channels.
  int strips;
  int strip_length;
  int scale_step;  // The channels that share a scale and a bias.
  float epsilon;
};

// The forms of a product's right matrix. Codes have a scale and a zero point for each block of a column. Of a word's
// codes, the even ones lie in its low half and the odd ones in its high half, so that one mask picks two neighbours.
const int kFloats = 0, kNibbles = 4, kBytes = 8;  // The last two are the bits of a code.

// What a tile's factors are in shared memory. A split float is multiplied as the sum of two TF32 numbers.
const int kFloatOperands = 0, kHalfOperands = 1, kBfloatOperands = 2, kTf32Operands = 3, kSplitOperands = 4,
          kByteOperands = 5;
// A chunk is 16 bytes of one row or column. A stage of a tile has this many of each.
const int kStageChunks = 4;

// The bits of a product's traits.
const int kHasWindow = 1;
const int kLeftInChunks = 2, kRightInChunks = 4;  // A chunk's elements are neighbours, and the first is aligned.
const int kOutputInQuads = 8;
const int kHasResidual = 16;
const int kHasZeroPoints = 32;   // Otherwise each is in the middle of the codes' range.
const int kHasSmallBlocks = 64;  // A chunk of codes has two blocks.
const int kGivesParts = 128;     // The output is [part][product][row][column], with rows of whole quads.
const int kIsDeep = 256;         // A part is longer than kLongestRun.

const int kMostProductRows = 4;  // For a workgroup of row_product.comp.
// The shape of the one matrix instruction in matrix_row_product.comp, turned over.
const int kMatrixRowsDown = 8, kMatrixRowsAcross = 16;

// A window's members are pairs, down and across. A matrix is a batch of images of one pixel.
struct WindowParameters {
  ivec4 sizes;         // Of the input, then of the output.
  ivec4 taps;          // Their numbers, then the dilation.
  ivec4 strides;       // Then the padding before.
  ivec4 input_steps;   // By item, down, across and channel.
  ivec4 output_steps;  // Likewise.
  ivec4 filter_steps;  // By tap down, tap across, input channel and output channel.
};

struct ProductParameters {
  WindowParameters window;
  ivec4 batch[kMostAxes];  // The size, and the steps of the left, the right and the output.
  ivec4 offsets;           // Of the bias, the left, the right and the output.
  // What divides by the channels and by the taps across, and then by the output's width and height. Each is a pair.
  ivec4 term_divisors;
  ivec4 pixel_divisors;
  int batch_rank;
  int products;
  int rows;
  int columns;
  int channels;
  int depth;
  int parts;  // Of the depth, each of which has its own workgroups.
  int part_depth;
  int bias_step;  // Along the batch. Negative without a bias.
  // For codes. The first offset counts the columns before these.
  int block_bits;  // The logarithm of a block's size.
  int blocks;
  // For few rows.
  int lanes;  // The threads that share a column's depth.
  int lane_spacing;
  // For integers. Zero points are by product and then by row or column, unless their step is 0.
  int left_zero_step;
  int right_zero_step;
  int bias_column_step;
  float alpha;
  float beta;
};

const int kWindowFilter = 0, kWindowMaximum = 1, kWindowAverage = 2;

struct DirectWindowParameters {
  WindowParameters window;
  ivec4 counted;  // For an average: the first position that counts, then the end.
  int count;
  int channels;
  int inputs_per_group;
  int outputs_per_group;
  int filter_group_step;
  int has_bias;
  int has_residual;
  float alpha;
  float beta;
};

const int kAttentionTile = 32;  // Of keys, and of features.
const int kQueryTile = 64;
// For query_attention.comp: the queries of a workgroup, and the sizes of a head.
const int kMostSharingQueries = 8, kDeepestFewQueries = 256, kWidestFewQueries = 4 * kThreads;
const int kNoMask = 0, kAddedMask = 1, kBoolMask = 2;

// Query q sees the keys from q + first_key up to q + end_key, and of those the last `window`.
struct AttentionParameters {
  ivec4 batch[2 * kMostAxes];  // The size, and the steps of the queries, keys, values, mask, output and spans.
  ivec4 offsets[2];
  ivec4 key_steps;  // By key and feature, of the keys and then of the values.
  int batch_rank;
  int queries;
  int keys;
  int depth;
  int width;
  int query_step;
  int output_step;
  int mask_query_step;
  int mask_key_step;
  int first_key;
  int end_key;
  int window;
  // For few queries. The heads along the batch's last axis share their keys, unless `sharing` is 1.
  int sharing;
  int parts;  // Of the keys, each of which has its own workgroups.
  int lanes;  // The threads that share a value's features.
  float scale;
  float softcap;
  float empty_result;  // The result of a query that sees no key.
};

// The input is [outer][entries][inner], and the output [outer][positions][inner].
struct LineParameters {
  int count;
  int entries;
  int positions;
  int inner;
  int taps;   // For resampling.
  int check;  // For gathering: what to report of an index that is out of range.
};

// Each position in `axes` has a tuple of indices, which together pick one entry of the data. An axis or a component is
// its size and its step in entries.
struct LocateParameters {
  ivec4 axes[kMostAxes];
  ivec4 components[kMostAxes];
  int rank;
  int tuple_length;
  int count;
  int first_check;  // Each component has its own.
};

// The passes of a scatter.
const int kMarkWinners = 0, kWriteWinners = 1, kFoldUpdates = 2;

// The lines are [lines / step][line_length][step]. Of each sorted run of `run` elements, the first `kept` count.
struct MergeParameters {
  int count;
  int line_length;
  int step;
  int run;
  int kept;
};

const int kNearest = 1, kLinear = 2, kCubic = 4;  // Each one's taps along an axis.
const int kZerosOutside = 0, kBorderOutside = 1, kReflectionOutside = 2;

struct GridParameters {
  int count;
  int channels;
  int points;
  int height;
  int width;
  int aligns_corners;
};

// A cell's number of gates.
const int kPlainCell = 1, kGruCell = 3, kLstmCell = 4;
// A GRU that resets its state before the product takes two launches for a step.
const int kWholeStep = 0, kOpenGates = 1, kAfterReset = 2;
// The threads that share a unit's sums.
const int kUnitLanes = 32;

// The states are [directions][batch][hidden]. Each quad of the first three is for one direction.
struct RecurrentParameters {
  ivec4 functions[2];
  vec4 alphas[2];
  vec4 betas[2];
  ivec4 row_steps;     // Of the projected input, by time, item and direction.
  ivec4 output_steps;  // Likewise.
  int number;          // Of this step.
  int steps;
  int batch;
  int hidden;
  int directions;
  int is_reverse;  // For the first direction.
  int has_lengths;
  int has_biases;
  int has_peepholes;
  int has_output;
  int couples_gates;
  int check;
  float clip;  // Negative for none.
};

// Sizes and steps are by item, head, token and feature.
struct RotaryParameters {
  ivec4 sizes;
  ivec4 input_steps;
  ivec4 output_steps;
  ivec4 position_steps;  // By item and token: in the positions, then of what is added to them.
  int input_offset;
  int output_offset;
  int count;
  int pairs;
  int interleaved;
  int has_positions;
  int table_rows;
  int table_step;
  int check;
};

// Sizes and steps are by item, head, position and feature. The past and the present are dense.
struct CacheParameters {
  ivec4 sizes;  // Of what is written: the new positions if it is in place, and otherwise the whole present.
  ivec4 recent_steps;
  int recent_offset;
  int count;
  int new_positions;
  int past_positions;
  int capacity;
  int is_in_place;
};

#if defined(__cplusplus) && !defined(LOADSTONE_IN_SHADER)
}  // namespace loadstone::gpu::shader
#endif
