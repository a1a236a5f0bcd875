# The pinned GCC that compiles for arm64 Linux on x86-64. The binaries run on glibc 2.17.

include(${CMAKE_CURRENT_LIST_DIR}/environments.cmake)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER ${loadstone_environments}/gcc-arm64/bin/aarch64-conda-linux-gnu-g++)
set(CMAKE_C_COMPILER ${loadstone_environments}/gcc-arm64/bin/aarch64-conda-linux-gnu-gcc)
set(LOADSTONE_STANDALONE_LINK_OPTIONS -specs=builtin.specs)  # See conda.cmake.
