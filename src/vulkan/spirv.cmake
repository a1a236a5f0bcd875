# Compiles each shader of src/gpu to a list of SPIR-V words, and writes the table of them that spirv.cpp includes.
# Optimizing is left to the driver: glslc would inline every call, and nearly double the size.

set(sources ${PROJECT_SOURCE_DIR}/src/gpu/shaders)
set(made ${CMAKE_CURRENT_BINARY_DIR}/spirv)
file(MAKE_DIRECTORY ${made})
file(GLOB shaders CONFIGURE_DEPENDS ${sources}/*.comp)
file(GLOB shader_headers CONFIGURE_DEPENDS ${sources}/*.glsl ${sources}/*.h ${CMAKE_CURRENT_LIST_DIR}/*.glsl)

foreach(shader ${shaders})
  cmake_path(GET shader STEM name)
  add_custom_command(OUTPUT ${made}/${name}.spirv DEPENDS ${shader} ${shader_headers} VERBATIM
    COMMAND ${LOADSTONE_GLSLC} --target-env=vulkan1.1 -std=450 -Werror -mfmt=num -I${CMAKE_CURRENT_LIST_DIR} -I${sources}
      ${shader} -o ${made}/${name}.spirv)
  list(APPEND compiled_shaders ${made}/${name}.spirv)
  string(APPEND arrays "constexpr uint32_t k_${name}[] = {\n#include \"${name}.spirv\"\n};\n")
  string(APPEND entries "{\"${name}\", k_${name}},\n")
endforeach()
file(CONFIGURE OUTPUT ${made}/shader_table.inc CONTENT "${arrays}constexpr ShaderCode kShaders[] = {\n${entries}};\n")

add_custom_target(loadstone_shaders DEPENDS ${compiled_shaders})
add_dependencies(loadstone_vulkan loadstone_shaders)
target_include_directories(loadstone_vulkan PRIVATE ${made})
