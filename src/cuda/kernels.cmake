# Compiles each shader of src/gpu and of kernels/ to PTX, in ptx/ of the build folder, and writes the table of them that
# ptx.cpp includes. PTX 6.3 for sm_61 serves a GTX 10 and everything later. The shaders for matrix units are compiled
# for sm_75 and for sm_80, whose instructions differ.
#
# PTX cannot size an array by a constant that comes later, so a shader with SIZE constants is compiled once for each
# list of their values that src/gpu/kernels may choose. The ids of those constants count from 3.
set(sizes_of_tiled_product 4-1-1 16-1-1 16-2-1 16-2-2)
set(sizes_of_integer_product 16-2-1)
set(sizes_of_matrix_product 2-2 4-2 4-4)
set(sizes_of_matrix_integer_product 4-2)
set(sizes_of_tiled_attention 1 2 3 4 5)
set(sizes_of_matrix_attention 4 8 10)
set(ptx_for_61 63)
set(ptx_for_75 65)
set(ptx_for_80 70)

set(sources ${PROJECT_SOURCE_DIR}/src/gpu/shaders)
set(prelude ${CMAKE_CURRENT_LIST_DIR}/kernels)
set(embed ${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
set(made ${PROJECT_BINARY_DIR}/ptx)
file(MAKE_DIRECTORY ${made})
file(GLOB shaders CONFIGURE_DEPENDS ${sources}/*.comp ${prelude}/*.comp)
if(NOT LOADSTONE_CUDA)
  set(shaders "")
endif()

set(for_ptx -x cuda --cuda-device-only -nocudainc -nocudalib -S -fno-verbose-asm -I${prelude}/nvptx)
# These give C++ the meaning of GLSL: integers wrap, one buffer is read as several types, and 1.0 is a float.
set(as_glsl -std=c++20 -fwrapv -fno-strict-aliasing -fno-strict-float-cast-overflow -fno-math-errno -ffp-contract=on
  -Xclang -cl-single-precision-constant -I${prelude} -I${sources})
set(warnings -Wall -Werror -Wno-parentheses -Wno-unused-function)

set(kernels "")
set(ptx_tables "")
set(arrays "")
set(entries "")

macro(add_kernel architecture)
  string(REPLACE - _ kernel ${variant}_sm${architecture})
  string(REPLACE - ";" sizes ${variant})
  list(POP_FRONT sizes)
  set(command ${as_glsl} ${warnings} -O2 -DLOADSTONE_KERNEL=${kernel} -DLOADSTONE_ARCHITECTURE=${architecture}
    "-DLOADSTONE_SHADER=\"${shader}.comp\"")
  set(id 3)
  foreach(size ${sizes})
    list(APPEND command -DLOADSTONE_SIZE_${id}=${size})
    math(EXPR id "${id} + 1")
  endforeach()
  add_custom_command(OUTPUT ${made}/${kernel}.ptx ${made}/${kernel}.inc DEPENDS ${prelude}/kernel.cu ${embed}
    DEPFILE ${made}/${kernel}.d
    COMMAND ${LOADSTONE_CLANG} ${for_ptx} --cuda-gpu-arch=sm_${architecture} --cuda-feature=+ptx${ptx_for_${architecture}}
      ${command} -MD -MF ${made}/${kernel}.d ${prelude}/kernel.cu -o ${made}/${kernel}.ptx
    COMMAND ${CMAKE_COMMAND} -Dfolder=${made} -Dkernel=${kernel} -P ${embed} VERBATIM)
  list(APPEND ptx_tables ${made}/${kernel}.inc)
  list(APPEND kernels ${kernel})
  set_property(TARGET loadstone_cuda PROPERTY KERNEL_ARGUMENTS_${kernel} ${command})

  list(LENGTH sizes count)
  list(JOIN sizes ", " sizes)
  string(APPEND arrays "#include \"${kernel}.inc\"\nconstexpr std::array<int32_t, ${count}> k_${kernel}_sizes = {${sizes}};\n")
  string(APPEND entries
    "{\"${shader}\", ${architecture}, k_${kernel}_sizes, \"${kernel}\", k_${kernel}, k_${kernel}_bytes},\n")
endmacro()

foreach(path ${shaders})
  cmake_path(GET path STEM shader)
  set(variants ${shader})
  if(DEFINED sizes_of_${shader})
    list(TRANSFORM sizes_of_${shader} PREPEND ${shader}- OUTPUT_VARIABLE variants)
  endif()
  foreach(variant ${variants})
    if(shader MATCHES "^matrix_")
      add_kernel(80)
      add_kernel(75)
    else()
      add_kernel(61)
    endif()
  endforeach()
endforeach()
set_property(TARGET loadstone_cuda PROPERTY KERNELS ${kernels})
list(LENGTH kernels count)
file(CONFIGURE OUTPUT ${made}/ptx_table.inc
  CONTENT "${arrays}constexpr std::array<PtxFile, ${count}> kPtxFiles = {{\n${entries}}};\n")

add_custom_target(loadstone_ptx DEPENDS ${ptx_tables})
add_dependencies(loadstone_cuda loadstone_ptx)
target_include_directories(loadstone_cuda PRIVATE ${made})
