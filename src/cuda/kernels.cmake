# Compiles each shader of src/gpu to PTX, in ptx/ of the build folder, and writes the table of them that ptx.cpp
# includes. PTX 6.3 for sm_61 serves a GTX 10 and everything later.
#
# PTX cannot size an array by a constant that comes later, so a shader with SIZE constants is compiled once for each
# list of their values that src/gpu/kernels may choose. The ids of those constants count from 3.
set(sizes_of_tiled_product 4-1-1 16-1-1 16-2-1 16-2-2)
set(sizes_of_tiled_attention 1 2 3 4 5)

set(sources ${PROJECT_SOURCE_DIR}/src/gpu/shaders)
set(prelude ${CMAKE_CURRENT_LIST_DIR}/kernels)
set(embed ${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
set(made ${PROJECT_BINARY_DIR}/ptx)
file(MAKE_DIRECTORY ${made})
file(GLOB shaders CONFIGURE_DEPENDS ${sources}/*.comp)
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${sources}/*.glsl ${sources}/*.h ${prelude}/*)
if(NOT LOADSTONE_CUDA)
  set(shaders "")
endif()

set(for_ptx -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_61 --cuda-feature=+ptx63 -S
  -fno-verbose-asm -I${prelude}/nvptx)
# These give C++ the meaning of GLSL: integers wrap, one buffer is read as several types, and 1.0 is a float.
set(as_glsl -std=c++20 -fwrapv -fno-strict-aliasing -fno-strict-float-cast-overflow -fno-math-errno -ffp-contract=on
  -Xclang -cl-single-precision-constant -I${prelude} -I${sources})
set(warnings -Wall -Werror -Wno-parentheses -Wno-unused-function)

set(kernels "")
set(ptx_tables "")
set(arrays "")
set(entries "")
foreach(path ${shaders})
  cmake_path(GET path STEM shader)
  set(variants ${shader})
  if(DEFINED sizes_of_${shader})
    list(TRANSFORM sizes_of_${shader} PREPEND ${shader}- OUTPUT_VARIABLE variants)
  endif()
  foreach(variant ${variants})
    string(REPLACE - _ kernel ${variant})
    string(REPLACE - ";" sizes ${variant})
    list(POP_FRONT sizes)
    set(command ${as_glsl} ${warnings} -O2 -DLOADSTONE_KERNEL=${kernel} "-DLOADSTONE_SHADER=\"${shader}.comp\"")
    set(id 3)
    foreach(size ${sizes})
      list(APPEND command -DLOADSTONE_SIZE_${id}=${size})
      math(EXPR id "${id} + 1")
    endforeach()
    add_custom_command(OUTPUT ${made}/${kernel}.ptx ${made}/${kernel}.inc DEPENDS ${path} ${kernel_headers} ${embed}
      COMMAND ${LOADSTONE_CLANG} ${for_ptx} ${command} ${prelude}/kernel.cu -o ${made}/${kernel}.ptx
      COMMAND ${CMAKE_COMMAND} -Dfolder=${made} -Dkernel=${kernel} -P ${embed} VERBATIM)
    list(APPEND ptx_tables ${made}/${kernel}.inc)
    list(APPEND kernels ${kernel})
    set_property(TARGET loadstone_cuda PROPERTY KERNEL_ARGUMENTS_${kernel} ${command})
    set_property(TARGET loadstone_cuda PROPERTY KERNEL_SOURCES_${kernel} ${path} ${kernel_headers})

    list(LENGTH sizes count)
    list(JOIN sizes ", " sizes)
    string(APPEND arrays "#include \"${kernel}.inc\"\nconstexpr std::array<int32_t, ${count}> k_${kernel}_sizes = {${sizes}};\n")
    string(APPEND entries "{\"${shader}\", k_${kernel}_sizes, \"${kernel}\", k_${kernel}, k_${kernel}_bytes},\n")
  endforeach()
endforeach()
set_property(TARGET loadstone_cuda PROPERTY KERNELS ${kernels})
list(LENGTH kernels count)
file(CONFIGURE OUTPUT ${made}/ptx_table.inc
  CONTENT "${arrays}constexpr std::array<PtxFile, ${count}> kPtxFiles = {{\n${entries}}};\n")

add_custom_target(loadstone_ptx DEPENDS ${ptx_tables})
add_dependencies(loadstone_cuda loadstone_ptx)
target_include_directories(loadstone_cuda PRIVATE ${made})
