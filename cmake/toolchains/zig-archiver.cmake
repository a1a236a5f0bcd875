# CMAKE_AR cannot carry an argument, so the rules name Zig's archiver themselves.

set(CMAKE_CXX_CREATE_STATIC_LIBRARY "\"${zig}\" ar qcs <TARGET> <OBJECTS>")
