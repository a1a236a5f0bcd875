# The libraries that take the place of ONNX Runtime's: a shared one, and a static one.

set(here ${CMAKE_CURRENT_LIST_DIR})
set(made ${CMAKE_CURRENT_BINARY_DIR}/ort_library)

add_library(loadstone_ort_exports OBJECT ${here}/exports.cpp)
target_link_libraries(loadstone_ort_exports PUBLIC loadstone_ort_api)

add_library(onnxruntime SHARED)
target_link_libraries(onnxruntime PRIVATE loadstone_ort_exports)
loadstone_link_standalone(onnxruntime)
# Where the command looks for it. In a folder of libraries, programs that want Microsoft's would find it.
set(folder lib/loadstone)
set_target_properties(onnxruntime PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})

if(WIN32)
  set_target_properties(onnxruntime PROPERTIES PREFIX "")
  # Windows Installer replaces a file only with one of a higher version, and ORT's are 1.x.
  math(EXPR file_version_major "100 + ${PROJECT_VERSION_MAJOR}")
  configure_file(${here}/version.rc.in ${made}/version.rc @ONLY)
  if(LOADSTONE_ZIG)
    target_link_options(onnxruntime PRIVATE ${here}/exports.def ${made}/version.rc)
    set_target_properties(onnxruntime PROPERTIES LINK_DEPENDS "${here}/exports.def;${made}/version.rc")
  else()
    enable_language(RC)
    target_sources(onnxruntime PRIVATE ${here}/exports.def ${made}/version.rc)
  endif()
elseif(APPLE)
  set_target_properties(onnxruntime PROPERTIES MACHO_COMPATIBILITY_VERSION 1 MACHO_CURRENT_VERSION 1.31)
else()
  # A client asks for the symbol version of the release that it was linked with. An export without one satisfies it,
  # if the library defines that version at all. swap writes the SONAME of the file replaced over the long name.
  set(versions "LOADSTONE_ROOM_FOR_THE_SONAME_OF_THE_LIBRARY_THAT_IT_REPLACES { local: _Z*; };\nVERS_1.0 {};\n")
  foreach(minor RANGE 59)
    foreach(patch RANGE 9)
      string(APPEND versions "VERS_1.${minor}.${patch} {};\n")
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${made}/versions.map CONTENT "${versions}")
  set_target_properties(onnxruntime PROPERTIES NO_SONAME ON LINK_DEPENDS ${made}/versions.map)
  target_link_options(onnxruntime PRIVATE LINKER:-soname,libonnxruntime.so.1 LINKER:--version-script,${made}/versions.map)
endif()

if(SKBUILD)
  set(folder ${SKBUILD_DATA_DIR}/${folder})
endif()
install(FILES $<TARGET_FILE:onnxruntime> DESTINATION ${folder})

# So that the command in a wheel can swap in 32-bit programs too.
if(SKBUILD AND WIN32 AND LOADSTONE_ZIG)
  include(ExternalProject)
  ExternalProject_Add(onnxruntime_x86 SOURCE_DIR ${PROJECT_SOURCE_DIR} BINARY_DIR ${made}/x86 INSTALL_COMMAND ""
    CMAKE_ARGS --toolchain ${CMAKE_TOOLCHAIN_FILE} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
      -DLOADSTONE_ZIG_TARGET=x86-windows.win7-gnu -DLOADSTONE_BUILD_LIBRARY=OFF
    BUILD_COMMAND ${CMAKE_COMMAND} --build . --target onnxruntime)
  install(FILES ${made}/x86/lib/loadstone/onnxruntime.dll DESTINATION ${folder}/windows-x86)
endif()

set(parts base kernels graph onnx ops optimize runtime gpu vulkan cuda session doctor ort_api ort_exports)
list(TRANSFORM parts REPLACE "(.+)" "$<TARGET_OBJECTS:loadstone_\\1>" OUTPUT_VARIABLE objects)
get_target_property(variant_objects loadstone_kernels LOADSTONE_VARIANT_OBJECTS)
list(APPEND objects ${variant_objects})
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # One object with its own libstdc++, where only the C ABI is global, links into a program from any compiler.
  set(joined ${made}/onnxruntime.o)
  add_custom_command(OUTPUT ${joined} DEPENDS ${objects} COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -Wl,--force-group-allocation ${objects} -l:libstdc++.a -o ${joined}
    COMMAND ${CMAKE_OBJCOPY} --strip-debug --weaken ${joined}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=Ort* --keep-global-symbol=Loadstone* ${joined})
  set(objects ${joined})
endif()
add_library(onnxruntime_static STATIC EXCLUDE_FROM_ALL ${objects})
set_target_properties(onnxruntime_static PROPERTIES
  OUTPUT_NAME onnxruntime LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/static)
