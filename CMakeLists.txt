cmake_minimum_required(VERSION 3.21)
project(hornbeam LANGUAGES CXX)

option(HORNBEAM_PYTHON "Build the Python extension" ON)
option(HORNBEAM_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Fused multiply-adds would make a model depend on the CPU. Nothing reads floating-point traps.
add_compile_options(-ffp-contract=off -fno-trapping-math -Wall -Wextra)

find_package(OpenMP REQUIRED)

# Compiled once for each instruction set: see cpp/base/isa.h.
set(kernels
  cpp/data/find_bins.cpp
  cpp/metric/row_losses.cpp
  cpp/objective/logistic.cpp
  cpp/objective/softmax.cpp
  cpp/objective/squared_error.cpp
  cpp/objective/weigh.cpp
  cpp/tree/exact/sweep.cpp
  cpp/tree/hist/add_rows.cpp
  cpp/tree/hist/category_search.cpp
  cpp/tree/hist/cumulate.cpp
  cpp/tree/hist/scan.cpp
  cpp/tree/route.cpp)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} cpp/*.cpp)
list(FILTER sources EXCLUDE REGEX "^cpp/bindings/")

add_library(core STATIC ${sources})
target_include_directories(core PUBLIC cpp)
target_link_libraries(core PUBLIC OpenMP::OpenMP_CXX)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_library(avx2_kernels OBJECT ${kernels})
  target_include_directories(avx2_kernels PRIVATE cpp)
  target_compile_definitions(avx2_kernels PRIVATE HORNBEAM_AVX2)
  target_sources(core PRIVATE $<TARGET_OBJECTS:avx2_kernels>)
endif()

if(HORNBEAM_PYTHON)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_native NO_EXTRAS ${bindings})
  target_compile_options(_native PRIVATE -Os)
  target_link_libraries(_native PRIVATE core)
  install(TARGETS _native DESTINATION hornbeam)
endif()

if(HORNBEAM_TESTS)
  enable_testing()
  find_package(doctest REQUIRED)
  file(GLOB tests CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(core_tests ${tests})
  target_link_libraries(core_tests PRIVATE core doctest::doctest)
  include(${doctest_DIR}/doctest.cmake)
  doctest_discover_tests(core_tests)
endif()
