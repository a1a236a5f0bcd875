# Only the headers of these libraries are used, so nothing of theirs is needed at run time.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

function(loadstone_headers_of package imported_target)
  set(CMAKE_SIZEOF_VOID_P "")  # A package for 64 bits would turn down a 32-bit build, though its headers serve both.
  find_package(${package} ${ARGN} CONFIG REQUIRED)
  get_target_property(folders ${imported_target} INTERFACE_INCLUDE_DIRECTORIES)
  add_library(headers::${package} INTERFACE IMPORTED)
  target_include_directories(headers::${package} SYSTEM INTERFACE ${folders})
endfunction()

loadstone_headers_of(hwy hwy::hwy 1.2)
loadstone_headers_of(fmt fmt::fmt-header-only 11.1)
loadstone_headers_of(CLI11 CLI11::CLI11 2.4)
loadstone_headers_of(nlohmann_json nlohmann_json::nlohmann_json 3.11)
loadstone_headers_of(VulkanHeaders Vulkan::Headers 1.3)

find_program(LOADSTONE_GLSLC glslc REQUIRED DOC "The compiler of shaders, from shaderc")
