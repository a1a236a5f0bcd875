# Compiles each shader of src/gpu to a list of SPIR-V words, and writes the table of them that spirv.cpp includes.
# Optimizing is left to the driver: glslc would inline every call, and nearly double the size.

set(sources ${PROJECT_SOURCE_DIR}/src/gpu/shaders)
set(made ${CMAKE_CURRENT_BINARY_DIR}/spirv)
file(MAKE_DIRECTORY ${made})
file(GLOB shaders CONFIGURE_DEPENDS ${sources}/*.comp)

macro(add_shader variant features)
  add_custom_command(OUTPUT ${made}/${variant}.spirv DEPENDS ${shader} DEPFILE ${made}/${variant}.d VERBATIM
    COMMAND ${LOADSTONE_GLSLC} --target-env=vulkan1.1 -std=450 -Werror -mfmt=num -I${CMAKE_CURRENT_LIST_DIR} -I${sources}
      ${ARGN} -MD -MF ${made}/${variant}.d ${shader} -o ${made}/${variant}.spirv)
  list(APPEND compiled_shaders ${made}/${variant}.spirv)
  string(APPEND arrays "constexpr uint32_t k_${variant}[] = {\n#include \"${variant}.spirv\"\n};\n")
  string(APPEND entries "{\"${name}\", {${features}, k_${variant}}},\n")
endmacro()

# A device must have all that a module declares, so a shader is also compiled without what is optional. The variant
# that needs more comes first.
foreach(shader ${shaders})
  cmake_path(GET shader STEM name)
  if(name STREQUAL matrix_integer_product)
    add_shader(${name} "gpu::kSubgroups | gpu::kByteDots" -DHAS_SUBGROUPS -DHAS_DOT_PRODUCTS)
  elseif(name MATCHES "^matrix_")
    add_shader(${name} gpu::kSubgroups -DHAS_SUBGROUPS)
  else()
    if(name STREQUAL integer_product)
      add_shader(${name}_with_dots gpu::kByteDots -DHAS_DOT_PRODUCTS)
    elseif(name MATCHES "^(norm_factors|reduce|row_product|rows|.*_attention)$")
      add_shader(${name}_in_subgroups gpu::kSubgroups -DHAS_SUBGROUPS)
    endif()
    add_shader(${name} 0)
  endif()
endforeach()
file(CONFIGURE OUTPUT ${made}/shader_table.inc CONTENT "${arrays}constexpr ShaderCode kShaders[] = {\n${entries}};\n")

add_custom_target(loadstone_shaders DEPENDS ${compiled_shaders})
add_dependencies(loadstone_vulkan loadstone_shaders)
target_include_directories(loadstone_vulkan PRIVATE ${made})
