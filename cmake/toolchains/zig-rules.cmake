# Where Zig differs from the Clang that CMake takes it for.

# CMAKE_AR cannot carry an argument, so the rules name Zig's archiver themselves. It appends, so the old archive goes first.
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "<CMAKE_COMMAND> -E rm -f <TARGET>" "\"${zig}\" ar qcs <TARGET> <OBJECTS>")

# Zig cannot link a Mach-O bundle. dlopen takes a dynamic library just as well.
if(APPLE)
  set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)
endif()
