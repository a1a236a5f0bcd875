# Cross-compiles with the pinned Zig that scripts/dev.py installs. LOADSTONE_ZIG_TARGET is Zig's name for the target.

include(${CMAKE_CURRENT_LIST_DIR}/environments.cmake)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LOADSTONE_ZIG_TARGET)

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${LOADSTONE_ZIG_TARGET})
if(LOADSTONE_ZIG_TARGET MATCHES "windows")
  set(CMAKE_SYSTEM_NAME Windows)
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()

set(zig ${loadstone_environments}/zig/bin/zig)
set(CMAKE_CXX_COMPILER ${zig} c++ -target ${LOADSTONE_ZIG_TARGET})
set(CMAKE_CXX_LINKER_DEPFILE_SUPPORTED OFF)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
# Zig adds debug information unless told not to.
set(CMAKE_CXX_FLAGS_RELEASE_INIT -g0)
set(CMAKE_EXE_LINKER_FLAGS_RELEASE_INIT -s)
set(CMAKE_USER_MAKE_RULES_OVERRIDE_CXX ${CMAKE_CURRENT_LIST_DIR}/zig-archiver.cmake)
