if(NOT CMAKE_CROSSCOMPILING)
  add_executable(kernel_bench EXCLUDE_FROM_ALL kernels/kernel_bench.cpp kernels/peaks.cpp)
  target_link_libraries(kernel_bench PRIVATE loadstone_kernels)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    # As for the kernels. Without these, Skylake would understate its peak.
    target_compile_options(kernel_bench PRIVATE -falign-loops=32 $<$<CXX_COMPILER_ID:GNU>:-Wa,>-mbranches-within-32B-boundaries)
  endif()
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT CMAKE_CROSSCOMPILING)
  add_executable(shader_statistics EXCLUDE_FROM_ALL gpu_kernels/shader_statistics.cpp)
  target_link_libraries(shader_statistics PRIVATE loadstone_base headers::VulkanHeaders)
endif()
