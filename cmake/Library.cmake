# The shared library with the C++ API, and its CMake package.

include(CMakePackageConfigHelpers)

set(engine base kernels graph onnx ops optimize runtime gpu vulkan cuda session)
list(TRANSFORM engine REPLACE "(.+)" "$<TARGET_OBJECTS:loadstone_\\1>" OUTPUT_VARIABLE objects)
get_target_property(variant_objects loadstone_kernels LOADSTONE_VARIANT_OBJECTS)

add_library(loadstone SHARED ${objects} ${variant_objects})
add_library(Loadstone::loadstone ALIAS loadstone)
target_link_libraries(loadstone PRIVATE $<BUILD_INTERFACE:loadstone_settings> Threads::Threads)
target_compile_features(loadstone PUBLIC cxx_std_20)
target_include_directories(loadstone INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Source stays compatible between releases. The layout of the API's structs may change with the minor version.
set_target_properties(loadstone PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
loadstone_link_standalone(loadstone)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Loadstone)
install(TARGETS loadstone EXPORT Loadstone)
install(DIRECTORY include/loadstone TYPE INCLUDE)
install(EXPORT Loadstone NAMESPACE Loadstone:: FILE LoadstoneConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(LoadstoneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/LoadstoneConfigVersion.cmake DESTINATION ${package_folder})
