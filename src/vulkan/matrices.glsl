// Cooperative matrices, which lie in shared memory as lines of the depth, in pairs of words.
#ifdef MULTIPLIES_BYTES
#define MATRIX_FACTOR int8_t
#define MATRIX_SUM int
const int kMatrixDepth = 8 * kMatrixPairs;
#else
#define MATRIX_FACTOR float16_t
#define MATRIX_SUM float
const int kMatrixDepth = 4 * kMatrixPairs;
#endif

#define LEFT_MATRIX coopmat<MATRIX_FACTOR, gl_ScopeSubgroup, kMatrixRows, kMatrixDepth, gl_MatrixUseA>
#define RIGHT_MATRIX coopmat<MATRIX_FACTOR, gl_ScopeSubgroup, kMatrixDepth, kMatrixColumns, gl_MatrixUseB>
#define SUM_MATRIX coopmat<MATRIX_SUM, gl_ScopeSubgroup, kMatrixRows, kMatrixColumns, gl_MatrixUseAccumulator>

const int kByRows = gl_CooperativeMatrixLayoutRowMajor, kByColumns = gl_CooperativeMatrixLayoutColumnMajor;
const int kSubgroups = kThreads / kSubgroupSize;
