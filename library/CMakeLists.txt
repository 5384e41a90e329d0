# It carries its own C++ runtime and exports plain C, so that it needs only libc and suits any compiler.
add_library(trainsoak_library SHARED call_soak.cpp divert.cpp heap.cpp python_heap.cpp python_soak.cpp soak.cpp tracing.cpp)
set_source_files_properties(heap.cpp examples/peak_benchmark.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(trainsoak_library PUBLIC include)
target_link_libraries(trainsoak_library PRIVATE trainsoak_guest trainsoak_verdicts)
target_link_options(trainsoak_library PRIVATE ${TRAINSOAK_OWN_RUNTIME}
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(trainsoak_library PROPERTIES OUTPUT_NAME trainsoak LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                                                   SKIP_BUILD_RPATH ON)
add_dependencies(programs trainsoak_library)

# The Python package, for PYTHONPATH.
file(GLOB python_files CONFIGURE_DEPENDS python/trainsoak/*.py python/trainsoak/py.typed)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/trainsoak)
foreach(file IN LISTS python_files ITEMS ${PROJECT_BINARY_DIR}/lib/libtrainsoak.so)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${PROJECT_BINARY_DIR}/python/trainsoak/${name} SYMBOLIC)
endforeach()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(trainsoakConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS trainsoak_library DESTINATION lib)
install(DIRECTORY include/trainsoak DESTINATION include)
install(FILES trainsoakConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/trainsoakConfigVersion.cmake DESTINATION lib/cmake/trainsoak)
install(DIRECTORY examples DESTINATION share/trainsoak)

# The tests build these against the installed package. This only shows them to the checkers.
if(TRAINSOAK_TESTS)
  add_library(examples OBJECT EXCLUDE_FROM_ALL examples/soak.cpp examples/leak_test.cpp examples/peak_benchmark.cpp)
  target_link_libraries(examples PRIVATE trainsoak_library GTest::gtest benchmark::benchmark)
endif()
