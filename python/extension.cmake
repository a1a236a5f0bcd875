# What every build of loadstone._native has in common.

function(loadstone_extension target)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/native/*.cpp)
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  target_link_libraries(${target} PRIVATE loadstone_ort_api)
  loadstone_link_standalone(${target})
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/native/exports.map)
  endif()
endfunction()

# For the target that compiles nanobind, and those that link it.
function(loadstone_python_headers target)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    # Debian's pyconfig.h includes a file from /usr/include, which a compiler with its own sysroot does not search.
    target_compile_options(${target} PUBLIC -idirafter/usr/include)
  elseif(WIN32 AND CMAKE_SIZEOF_VOID_P EQUAL 8)
    # Python 3.10's pyconfig.h defines this only for MSVC, and without it takes sizes to have 32 bits.
    target_compile_definitions(${target} PUBLIC MS_WIN64=)
  endif()
endfunction()
