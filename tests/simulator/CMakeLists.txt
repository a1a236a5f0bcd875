# The simulated NVIDIA driver, in simulator/ of the build folder. It is built only if NVIDIA's header is at hand.

find_path(LOADSTONE_CUDA_HEADERS cuda.h NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH DOC "NVIDIA's header, for tests")
if(NOT LOADSTONE_CUDA_HEADERS)
  return()
endif()

# With fused multiply-adds, the kernels round as on a GPU.
set(for_host -x c++ -c -march=x86-64-v3 -fno-exceptions -fno-rtti -fno-stack-protector -I${CMAKE_CURRENT_SOURCE_DIR}/host)
if(WIN32)
  list(APPEND for_host --target=x86_64-windows-gnu)
else()
  list(APPEND for_host -fPIC -fvisibility=hidden)
endif()

get_target_property(kernels loadstone_cuda KERNELS)
set(objects "")
set(list "")
foreach(kernel ${kernels})
  get_target_property(arguments loadstone_cuda KERNEL_ARGUMENTS_${kernel})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${kernel}${CMAKE_CXX_OUTPUT_EXTENSION})
  add_custom_command(OUTPUT ${object} DEPFILE ${object}.d VERBATIM
    COMMAND ${LOADSTONE_CLANG} ${for_host} ${arguments} -MD -MF ${object}.d ${CMAKE_CURRENT_SOURCE_DIR}/host/entry.cu -o ${object})
  list(APPEND objects ${object})
  string(APPEND list "LOADSTONE_KERNEL(${kernel})\n")
endforeach()
file(CONFIGURE OUTPUT kernels.inc CONTENT "${list}")

file(GLOB own_sources CONFIGURE_DEPENDS *.cpp)
add_library(simulator SHARED ${own_sources} ${objects})
target_include_directories(simulator PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(simulator SYSTEM PRIVATE ${LOADSTONE_CUDA_HEADERS})
# The sanitizers cannot follow its changes of stack, so it has none of the usual settings.
target_compile_options(simulator PRIVATE -O2 -mavx2 -mfma -mf16c -Wall -Wextra -Wshadow -Wno-missing-field-initializers
  $<$<BOOL:${LOADSTONE_WARNINGS_AS_ERRORS}>:-Werror>)
set(folder ${PROJECT_BINARY_DIR}/simulator)
set_target_properties(simulator PROPERTIES UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
if(WIN32)
  set_target_properties(simulator PROPERTIES OUTPUT_NAME nvcuda PREFIX "" CXX_VISIBILITY_PRESET default)
else()
  set_target_properties(simulator PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
endif()
loadstone_link_standalone(simulator)
