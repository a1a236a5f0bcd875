# Compiles each shader of src/gpu to PTX, in ptx/ of the build folder. PTX 6.3 for sm_61 serves a GTX 10 and everything
# later.
#
# PTX cannot size an array by a constant that comes later, so a shader with SIZE constants is compiled once for each
# list of their values that src/gpu/kernels may choose. The ids of those constants count from 3.
set(sizes_of_tiled_product 4-1-1 16-1-1 16-2-1 16-2-2)
set(sizes_of_tiled_attention 1 2 3 4 5)

set(sources ${PROJECT_SOURCE_DIR}/src/gpu/shaders)
set(prelude ${CMAKE_CURRENT_LIST_DIR}/kernels)
set(made ${PROJECT_BINARY_DIR}/ptx)
file(MAKE_DIRECTORY ${made})
file(GLOB shaders CONFIGURE_DEPENDS ${sources}/*.comp)
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS ${sources}/*.glsl ${sources}/*.h ${prelude}/*)

set(for_ptx -x cuda --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_61 --cuda-feature=+ptx63 -S
  -fno-verbose-asm -I${prelude}/nvptx)
# These give C++ the meaning of GLSL: integers wrap, one buffer is read as several types, and 1.0 is a float.
set(as_glsl -std=c++20 -fwrapv -fno-strict-aliasing -fno-strict-float-cast-overflow -fno-math-errno -ffp-contract=on
  -Xclang -cl-single-precision-constant -I${prelude} -I${sources})
set(warnings -Wall -Werror -Wno-parentheses -Wno-unused-function)

function(loadstone_compile_ptx shader sizes)
  string(JOIN - file ${shader} ${sizes})
  string(REPLACE - ";" values "${sizes}")
  set(id 3)
  foreach(value ${values})
    list(APPEND definitions -DLOADSTONE_SIZE_${id}=${value})
    math(EXPR id "${id} + 1")
  endforeach()
  add_custom_command(OUTPUT ${made}/${file}.ptx DEPENDS ${sources}/${shader}.comp ${kernel_headers} VERBATIM
    COMMAND ${LOADSTONE_CLANG} ${for_ptx} ${as_glsl} ${warnings} -O2 ${definitions} -DLOADSTONE_KERNEL=${shader}
      "-DLOADSTONE_SHADER=\"${shader}.comp\"" ${prelude}/kernel.cu -o ${made}/${file}.ptx)
  set(ptx_files ${ptx_files} ${made}/${file}.ptx PARENT_SCOPE)
endfunction()

foreach(path ${shaders})
  cmake_path(GET path STEM shader)
  if(DEFINED sizes_of_${shader})
    foreach(sizes ${sizes_of_${shader}})
      loadstone_compile_ptx(${shader} ${sizes})
    endforeach()
  else()
    loadstone_compile_ptx(${shader} "")
  endif()
endforeach()
add_custom_target(loadstone_ptx ALL DEPENDS ${ptx_files})
