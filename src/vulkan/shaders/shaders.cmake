# Compiles each shader to a list of SPIR-V words, which shader_code.cpp includes. Optimizing is left to the
# driver: glslc would inline every call, and nearly double the size.

set(here ${CMAKE_CURRENT_LIST_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR}/spirv)
file(MAKE_DIRECTORY ${made})
file(GLOB shaders CONFIGURE_DEPENDS ${here}/*.comp)
file(GLOB shader_headers CONFIGURE_DEPENDS ${here}/*.glsl ${here}/*.h)

foreach(shader ${shaders})
  cmake_path(GET shader STEM name)
  add_custom_command(OUTPUT ${made}/${name}.spirv DEPENDS ${shader} ${shader_headers} VERBATIM
    COMMAND ${LOADSTONE_GLSLC} --target-env=vulkan1.1 -Werror -mfmt=num ${shader} -o ${made}/${name}.spirv)
  list(APPEND compiled_shaders ${made}/${name}.spirv)
endforeach()

add_custom_target(loadstone_shaders DEPENDS ${compiled_shaders})
add_dependencies(loadstone_vulkan loadstone_shaders)
target_include_directories(loadstone_vulkan PRIVATE ${made})
