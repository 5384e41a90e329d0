include(GoogleTest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Test bodies gain nothing from optimization, and take three times as long to compile with it.
add_compile_options($<$<NOT:$<BOOL:$<TARGET_PROPERTY:COMPUTES>>>:-O0>)

add_library(test_support STATIC support/host_gpu.cpp support/layer_cases.cpp)
set_target_properties(test_support PROPERTIES COMPUTES ON)
target_link_libraries(test_support PUBLIC trainsoak_layers)
add_library(contract_tests OBJECT kernels/contract_test.cpp)
target_link_libraries(contract_tests PUBLIC test_support GTest::gtest)

function(add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${_SOURCES})
  target_link_libraries(${name} PRIVATE ${_LIBRARIES} trainsoak_bench GTest::gtest_main)
  gtest_discover_tests(${name} TEST_PREFIX ${name}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

add_tests(unit-tests
  SOURCES kernels/host_gpu_test.cpp kernels/reference_test.cpp layers/input_test.cpp bench/growth_test.cpp
          bench/history_test.cpp bench/logs_test.cpp bench/readers_test.cpp bench/stack_test.cpp bench/verdicts_test.cpp
  LIBRARIES contract_tests ZLIB::ZLIB)
target_compile_definitions(unit-tests PRIVATE TRAINSOAK_SOURCE="${PROJECT_SOURCE_DIR}")
if(TRAINSOAK_SANITIZE)
  return()
endif()

add_tests(cpu-tests SOURCES kernels/cpu_test.cpp LIBRARIES contract_tests trainsoak_cpu)
foreach(isa AVX2 SSE41)
  add_test(NAME cpu-tests.${isa} COMMAND cpu-tests --gtest_filter=*fp32)
  set_tests_properties(cpu-tests.${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()

foreach(major IN LISTS TRAINSOAK_CUDA_MAJORS)
  add_tests(cuda${major}-tests SOURCES kernels/gpu_test.cpp LIBRARIES contract_tests trainsoak_cuda${major})
endforeach()
if(NOT TRAINSOAK_CUDA_MAJORS)
  add_test(NAME cuda-tests COMMAND sh -c "echo 'no CUDA toolkit with cuDNN was found'; [ -z \"$TRAINSOAK_REQUIRE_GPU\" ] && exit 77")
  set_tests_properties(cuda-tests PROPERTIES SKIP_RETURN_CODE 77)
endif()

add_library(faulty-onednn MODULE support/faulty_onednn.cpp)
set_target_properties(faulty-onednn PROPERTIES COMPUTES ON)
target_include_directories(faulty-onednn SYSTEM PRIVATE $<TARGET_PROPERTY:DNNL::dnnl,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(faulty-onednn PRIVATE ${CMAKE_DL_LIBS})
target_link_options(faulty-onednn PRIVATE LINKER:-z,lazy)  # the parent loads it too, and has no oneDNN
add_library(fake-nvml MODULE support/fake_nvml.cpp)
add_library(fake-cupti MODULE support/fake_cupti.cpp)
add_library(fake-cuda MODULE support/fake_cupti.cpp)  # only its name matters
set_target_properties(fake-cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY stand-in OUTPUT_NAME cupti SUFFIX .so.13)
set_target_properties(fake-cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY stand-in OUTPUT_NAME cuda SUFFIX .so.1)
add_library(own-allocator MODULE support/own_allocator.cpp)
add_executable(watched-program support/watched_program.cpp)
target_link_libraries(watched-program PRIVATE ${CMAKE_DL_LIBS})
add_worker(stand-in-worker support/stand_in_main.cpp test_support)
set_target_properties(fake-nvml PROPERTIES LIBRARY_OUTPUT_DIRECTORY stand-in OUTPUT_NAME nvidia-ml SUFFIX .so.1)
set_target_properties(stand-in-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY stand-in OUTPUT_NAME trainsoak-worker-cuda13)

add_tests(command-tests SOURCES tools/nightly_test.cpp tools/run_test.cpp tools/slurm_test.cpp tools/stacks_test.cpp tools/watch_test.cpp)
target_compile_definitions(command-tests PRIVATE TRAINSOAK_SOURCE="${PROJECT_SOURCE_DIR}"
                           TRAINSOAK_BUILD="${PROJECT_BINARY_DIR}" TRAINSOAK_ONEDNN="$<TARGET_FILE:DNNL::dnnl>")
add_dependencies(command-tests programs faulty-onednn fake-cuda fake-cupti fake-nvml own-allocator stand-in-worker
                 watched-program)
