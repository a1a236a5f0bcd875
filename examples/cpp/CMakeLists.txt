cmake_minimum_required(VERSION 3.25)
project(Classify LANGUAGES CXX)

find_package(Loadstone 0.1 REQUIRED)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE Loadstone::loadstone)
