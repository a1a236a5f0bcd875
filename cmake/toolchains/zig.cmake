# The pinned Zig that scripts/dev.py installs. It brings its own C and C++ libraries, so it needs no SDK.
# LOADSTONE_ZIG_TARGET is Zig's name for a target to cross-compile for. Without it, Windows and macOS build for themselves.

include(${CMAKE_CURRENT_LIST_DIR}/environments.cmake)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LOADSTONE_ZIG_TARGET)

# The target is always named, since Zig would otherwise use every instruction that this processor has.
if(LOADSTONE_ZIG_TARGET)
  set(zig_target ${LOADSTONE_ZIG_TARGET})
  string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${zig_target})
  if(zig_target MATCHES "windows")
    set(CMAKE_SYSTEM_NAME Windows)
  elseif(zig_target MATCHES "macos")
    set(CMAKE_SYSTEM_NAME Darwin)
  else()
    set(CMAKE_SYSTEM_NAME Linux)
  endif()
elseif(CMAKE_HOST_WIN32)
  set(zig_target x86_64-windows.win7-gnu)
elseif(CMAKE_HOST_APPLE)
  string(REPLACE arm64 aarch64 zig_target ${CMAKE_HOST_SYSTEM_PROCESSOR}-macos.13.0)
else()
  message(FATAL_ERROR "Set LOADSTONE_ZIG_TARGET, or build for this machine with conda.cmake.")
endif()

if(CMAKE_HOST_WIN32)
  set(zig ${loadstone_environments}/zig/ziglang/zig.exe)
elseif(CMAKE_HOST_APPLE)
  set(zig ${loadstone_environments}/zig/ziglang/zig)
else()
  set(zig ${loadstone_environments}/zig/bin/zig)
endif()

set(LOADSTONE_ZIG ON)
set(CMAKE_CXX_COMPILER ${zig} c++ -target ${zig_target})
set(CMAKE_C_COMPILER ${zig} cc -target ${zig_target})
set(CMAKE_C_LINKER_DEPFILE_SUPPORTED OFF)
set(CMAKE_CXX_LINKER_DEPFILE_SUPPORTED OFF)
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
# Zig adds debug information unless told not to.
set(CMAKE_C_FLAGS_RELEASE_INIT -g0)
set(CMAKE_CXX_FLAGS_RELEASE_INIT -g0)
set(CMAKE_EXE_LINKER_FLAGS_RELEASE_INIT -s)
set(CMAKE_MODULE_LINKER_FLAGS_RELEASE_INIT -s)
set(CMAKE_SHARED_LINKER_FLAGS_RELEASE_INIT -s)
# The linker has stripped already, and the machine's own strip may be a stub that asks for Xcode.
set(CMAKE_STRIP "" CACHE FILEPATH "")
set(CMAKE_USER_MAKE_RULES_OVERRIDE_CXX ${CMAKE_CURRENT_LIST_DIR}/zig-rules.cmake)
