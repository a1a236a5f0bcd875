# How all of our own code is compiled and linked.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# A Clang that imitates MSVC would link the Visual C++ runtime, which Windows does not include. GCC has no __try.
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR CMAKE_CXX_SIMULATE_ID STREQUAL "MSVC"
   OR (WIN32 AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"))
  message(FATAL_ERROR "Loadstone is built with GCC or Clang, and for Windows with Clang's MinGW target.")
endif()

# The hot loops are vectorized by hand, so -O3 would only add size and build time.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_library(loadstone_settings INTERFACE)
target_include_directories(loadstone_settings INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(loadstone_settings INTERFACE
  $<IF:$<BOOL:${LOADSTONE_BUILD_LIBRARY}>,LOADSTONE_BUILDING,LOADSTONE_STATIC>
  $<$<BOOL:${WIN32}>:NOMINMAX WIN32_LEAN_AND_MEAN>)
# Members that an initializer leaves out have their defaults, by design.
target_compile_options(loadstone_settings INTERFACE
  -Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${LOADSTONE_WARNINGS_AS_ERRORS}>:-Werror>
  -ffunction-sections -fdata-sections -fno-math-errno
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fvect-cost-model=cheap>)
target_link_options(loadstone_settings INTERFACE $<IF:$<BOOL:${APPLE}>,LINKER:-dead_strip,LINKER:--gc-sections>)

if(LOADSTONE_SANITIZERS)
  target_compile_options(loadstone_settings INTERFACE
    -fsanitize=${LOADSTONE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(loadstone_settings INTERFACE -fsanitize=${LOADSTONE_SANITIZERS})
endif()

# For what we ship: it may need only the operating system. libgcc_s stays shared, so that a process has one unwinder.
function(loadstone_link_standalone target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT LOADSTONE_SANITIZERS)
    target_link_options(${target} PRIVATE ${LOADSTONE_STANDALONE_LINK_OPTIONS} $<$<CONFIG:Release>:LINKER:--strip-debug>
      -static-libstdc++ -shared-libgcc LINKER:--exclude-libs,ALL)
  endif()
endfunction()

# Makes the current folder of src/ a target, with the folders that its files may include from.
function(loadstone_component name)
  cmake_parse_arguments(PARSE_ARGV 1 component "" "" "USES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/kernels/simd/|/ort_api/library/|/missing_c_runtime")
  add_library(loadstone_${name} STATIC ${sources})
  list(TRANSFORM component_USES PREPEND loadstone_)
  target_link_libraries(loadstone_${name} PUBLIC loadstone_settings ${component_USES})
endfunction()
