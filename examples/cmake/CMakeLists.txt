# cmake -S . -B build -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
#   "-DCMAKE_C_COMPILER_LAUNCHER=eqsel;cc" "-DCMAKE_CXX_COMPILER_LAUNCHER=eqsel;cc"
cmake_minimum_required(VERSION 3.16)
project(thumbnail C CXX)
add_compile_options(-march=x86-64-v3)
add_library(pixels pixels.c)
add_executable(thumbnail thumbnail.cpp)
target_link_libraries(thumbnail pixels)
