cmake_minimum_required(VERSION 3.16)
project(trainsoak_examples CXX)

find_package(trainsoak REQUIRED)
find_package(GTest REQUIRED)
find_package(benchmark REQUIRED)

add_executable(soak soak.cpp)
target_link_libraries(soak PRIVATE trainsoak::trainsoak)
add_executable(leak_test leak_test.cpp)
target_link_libraries(leak_test PRIVATE trainsoak::trainsoak GTest::gtest_main)
add_executable(peak_benchmark peak_benchmark.cpp)
target_link_libraries(peak_benchmark PRIVATE trainsoak::trainsoak benchmark::benchmark)
