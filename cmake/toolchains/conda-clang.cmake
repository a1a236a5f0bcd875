# The pinned Clang that scripts/dev.py installs, since GCC has no libFuzzer.

include(${CMAKE_CURRENT_LIST_DIR}/environments.cmake)
set(CMAKE_CXX_COMPILER ${loadstone_environments}/clang/bin/clang++)
set(CMAKE_C_COMPILER ${loadstone_environments}/clang/bin/clang)
set(CMAKE_BUILD_RPATH ${loadstone_environments}/clang/lib)
