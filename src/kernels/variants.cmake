# Compiles the tables in simd/ once for each instruction set. dispatch.cpp chooses among them at run time.

# A DOT_PRODUCT variant adds the processor's dot product of bytes, and has only an integer table. A TYPED one has only
# the typed table. One with MATRIX is that file alone, which has staged products.
function(loadstone_kernel_variant name highway_target)
  cmake_parse_arguments(PARSE_ARGV 2 variant "DOT_PRODUCT;TYPED" "MATRIX" "")
  set(target loadstone_kernels_${name})
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/simd)
  if(variant_TYPED)
    add_library(${target} OBJECT ${folder}/typed_variant.cpp)
    # Its loops choose between results, which a compiler vectorizes only if computing both cannot trap.
    target_compile_options(${target} PRIVATE -fno-trapping-math $<$<CXX_COMPILER_ID:Clang>:-Wno-pass-failed>)
  elseif(variant_MATRIX)
    add_library(${target} OBJECT ${folder}/${variant_MATRIX})
  elseif(variant_DOT_PRODUCT)
    add_library(${target} OBJECT ${folder}/integer_variant.cpp)
    target_compile_definitions(${target} PRIVATE LOADSTONE_DOT_PRODUCT)
  else()
    add_library(${target} OBJECT ${folder}/integer_variant.cpp ${folder}/variant.cpp)
  endif()
  target_link_libraries(${target} PRIVATE loadstone_settings headers::hwy)
  if(LOADSTONE_SANITIZERS MATCHES fuzzer)
    # Counters and checks in every vector operation take minutes to compile, and guide nothing. Addresses stay checked.
    target_link_libraries(${target} PRIVATE loadstone_unguided)
  endif()
  # Highway's debug checks would need its compiled library. Some virtual machines hide AES, which no kernel uses.
  target_compile_definitions(${target} PRIVATE
    LOADSTONE_VARIANT=${name} LOADSTONE_HWY_TARGET=${highway_target} HWY_COMPILE_ONLY_STATIC HWY_IS_DEBUG_BUILD=0
    HWY_DISABLE_PCLMUL_AES)
  # Without contraction, an element's result is the same in a whole vector and in a loop's tail.
  target_compile_options(${target} PRIVATE -ffp-contract=off ${variant_UNPARSED_ARGUMENTS})
  target_sources(loadstone_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
  set_property(TARGET loadstone_kernels APPEND PROPERTY LOADSTONE_VARIANT_OBJECTS $<TARGET_OBJECTS:${target}>)
endfunction()

# A library, so that these options come after those of loadstone_settings.
add_library(loadstone_unguided INTERFACE)
target_compile_options(loadstone_unguided INTERFACE
  -fno-sanitize=undefined,fuzzer-no-link -Wno-deprecated -Wno-unused-command-line-argument)

set_property(TARGET loadstone_kernels PROPERTY LOADSTONE_VARIANT_OBJECTS "")
loadstone_kernel_variant(typed HWY_STATIC_TARGET TYPED)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64|x86|i686)$")
  # On Skylake, a loop whose jump crosses a 32-byte boundary runs at half speed.
  set(loops -falign-loops=32 $<$<CXX_COMPILER_ID:GNU>:-Wa,>-mbranches-within-32B-boundaries)
  # These are exactly the features that platform::detect_processor tests for.
  set(avx2 -mavx2 -mfma -mf16c -mbmi -mbmi2)
  loadstone_kernel_variant(sse2 HWY_SSE2 ${loops} -msse2 -mno-ssse3)
  loadstone_kernel_variant(avx2 HWY_AVX2 ${loops} ${avx2} -mno-avx512f)
  loadstone_kernel_variant(typed_avx2 HWY_AVX2 TYPED ${loops} ${avx2} -mno-avx512f)
  target_compile_definitions(loadstone_kernels PRIVATE LOADSTONE_X86_KERNELS)
  # The variants past AVX2 take minutes to compile with a sanitizer. So the fuzzers and the thread sanitizer go without
  # them, and the address sanitizer has them only where they can run.
  set(past_avx2 ON)
  if(LOADSTONE_SANITIZERS MATCHES "fuzzer|thread")
    set(past_avx2 OFF)
  elseif(LOADSTONE_SANITIZERS)
    file(STRINGS /proc/cpuinfo past_avx2 REGEX "avx512f|avx_vnni" LIMIT_COUNT 1)
  endif()
  if(CMAKE_SIZEOF_VOID_P EQUAL 8 AND past_avx2)
    set(avx512 ${avx2} -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl $<$<CXX_COMPILER_ID:Clang>:-mevex512>)
    loadstone_kernel_variant(avxvnni HWY_AVX2 DOT_PRODUCT ${loops} ${avx2} -mno-avx512f)
    loadstone_kernel_variant(avx512 HWY_AVX3 ${loops} ${avx512})
    loadstone_kernel_variant(avx512vnni HWY_AVX3 DOT_PRODUCT ${loops} ${avx512})
    loadstone_kernel_variant(x86_matrix HWY_AVX3 MATRIX x86_matrix_variant.cpp ${loops} ${avx512})
    target_compile_definitions(loadstone_kernels PRIVATE LOADSTONE_X86_64_KERNELS)
  else()
    # Highway distrusts AVX2 on 32 bits, for older compilers' sake. The kernels' tests run on it under Wine.
    target_compile_definitions(loadstone_kernels_avx2 PRIVATE HWY_BROKEN_32BIT=0)
    target_compile_definitions(loadstone_kernels_typed_avx2 PRIVATE HWY_BROKEN_32BIT=0)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  # Every arm64 processor has this much, so no flag is needed.
  loadstone_kernel_variant(neon "HWY_STATIC_TARGET")
  loadstone_kernel_variant(dotprod "HWY_STATIC_TARGET" DOT_PRODUCT)
  loadstone_kernel_variant(arm_matrix "HWY_STATIC_TARGET" MATRIX arm_matrix_variant.cpp)
  target_compile_definitions(loadstone_kernels PRIVATE LOADSTONE_ARM64_KERNELS)
endif()
