# The pinned GCC and libraries that scripts/dev.py installs. The binaries run on glibc 2.17.

include(${CMAKE_CURRENT_LIST_DIR}/environments.cmake)
list(APPEND CMAKE_PREFIX_PATH ${loadstone_environments}/build)
set(CMAKE_CXX_COMPILER ${loadstone_environments}/build/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-g++)
set(CMAKE_C_COMPILER ${loadstone_environments}/build/bin/${CMAKE_HOST_SYSTEM_PROCESSOR}-conda-linux-gnu-gcc)

# conda-forge's specs add an RPATH to the toolchain's own folder, which must not be in what we ship.
set(LOADSTONE_STANDALONE_LINK_OPTIONS -specs=builtin.specs)
