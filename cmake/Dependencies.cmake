# These libraries are used through their headers or compiled from source, so nothing of theirs is needed at run time.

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

find_path(LOADSTONE_UTFCPP utf8/unchecked.h PATH_SUFFIXES utf8cpp REQUIRED DOC "The headers of UTF8-CPP")
find_path(LOADSTONE_FLATBUFFERS flatbuffers/verifier.h REQUIRED DOC "The headers of FlatBuffers")
find_path(LOADSTONE_WUFFS wuffs-unsupported-snapshot.c REQUIRED DOC "The source of Wuffs 0.4")
find_path(LOADSTONE_DUCC ducc0/fft/fft1d_impl.h REQUIRED DOC "The headers of DUCC")
find_path(LOADSTONE_LIBDEFLATE lib/deflate_decompress.c REQUIRED DOC "The source of libdeflate")

# Compiles libdeflate's decompressor and CRC-32 into a target, so that they are in every library made of its objects.
function(loadstone_add_libdeflate target)
  set(sources deflate_decompress.c crc32.c utils.c x86/cpu_features.c arm/cpu_features.c)
  list(TRANSFORM sources PREPEND ${LOADSTONE_LIBDEFLATE}/lib/)
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} SYSTEM PRIVATE ${LOADSTONE_LIBDEFLATE})
  # The first macro removes the attribute that would export libdeflate's functions from our libraries. The second
  # leaves out its AVX-512 checksum, which Zig cannot compile.
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "-w;-Dvisibility(x)=;-DLIBDEFLATE_ASSEMBLER_DOES_NOT_SUPPORT_VPCLMULQDQ")
endfunction()

find_program(LOADSTONE_GLSLC glslc REQUIRED DOC "The compiler of shaders, from shaderc")
if(LOADSTONE_CUDA)
  find_program(LOADSTONE_CLANG NAMES clang-21 clang REQUIRED DOC "The compiler of PTX: Clang 21 or later")
endif()
