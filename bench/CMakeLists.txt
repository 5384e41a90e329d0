# Sets `variable` to the names and texts of files, as C++.
function(embed variable folder ending)
  set(entries "")
  foreach(name IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name}.${ending})
    file(READ ${folder}/${name}.${ending} text)
    string(APPEND entries "{\"${name}\", R\"file(${text})file\"},\n")
  endforeach()
  set(${variable} "${entries}" PARENT_SCOPE)
endfunction()
embed(WORKLOADS store/workloads json mlp-small mlp-wide convnet resnet18 mobilenet resnet50 gpt-small unet recommender)
embed(LARGE_WORKLOADS store/workloads json fc-large ffn-large gpt2 vit-base)
embed(SUITES store/suites json quick nightly)
embed(STYLE reports css report)
configure_file(store/suites/built_in.cpp.in built_in.cpp @ONLY)

add_custom_target(stamp
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/build.cpp
          -DVERSION=${PROJECT_VERSION} "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P ${PROJECT_SOURCE_DIR}/tools/cmake/stamp.cmake
  BYPRODUCTS ${CMAKE_CURRENT_BINARY_DIR}/build.cpp
  COMMENT "Noting the commit"
  VERBATIM)

# The layers, from the bottom up, each with every source in its folder. tools/check-layers holds the includes to the
# same order.
function(add_layer name kind below)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "(_main|_probe|/guest/[a-z_]+)\\.cpp$")  # these go into other binaries
  add_library(trainsoak_${name} ${kind} ${sources})
  target_link_libraries(trainsoak_${name} PUBLIC trainsoak_${below})
endfunction()
add_layer(base STATIC layers)
add_layer(records STATIC base)
add_layer(probes STATIC records)
add_layer(verdicts STATIC probes)
# Objects, not an archive: the linker must take our malloc and open although nothing here asks for them.
add_layer(worker OBJECT verdicts)
add_layer(store STATIC verdicts)
add_layer(measure STATIC store)
add_layer(reports STATIC measure)
add_layer(commands STATIC reports)

target_link_libraries(trainsoak_base PUBLIC Threads::Threads ${CMAKE_DL_LIBS} PRIVATE xxHash::headers)
if(TRAINSOAK_SANITIZE)
  target_compile_definitions(trainsoak_base PRIVATE XXH_NO_INLINE_HINTS=1)  # -Og cannot honour them
endif()
# No worker refers to the commit, so a worker's build id changes only with its code.
target_sources(trainsoak_records PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/build.cpp)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/build.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(trainsoak_probes PRIVATE stdc++exp)
target_sources(trainsoak_worker PRIVATE probes/guest/forward_handles.cpp)
set_source_files_properties(probes/guest/forward_handles.cpp probes/guest/forward_heap.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Before glibc 2.34, some of what that passes on lies in libraries that nothing else may load.
set(forwarded_libraries LINKER:--push-state,--no-as-needed,-lpthread,-lrt,--pop-state)
target_link_options(trainsoak_worker INTERFACE ${forwarded_libraries})
target_link_libraries(trainsoak_worker PUBLIC benchmark::benchmark)
target_sources(trainsoak_store PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/built_in.cpp)
target_link_libraries(trainsoak_store PRIVATE simdjson::simdjson)
target_link_libraries(trainsoak_measure PRIVATE util)

function(add_worker name main backend)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE trainsoak_worker ${backend})
  # Exported, so that libraries use our malloc and a leak of ours gets its function's name.
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TRAINSOAK_LIBEXEC} ENABLE_EXPORTS ON)
endfunction()

if(NOT TRAINSOAK_SANITIZE)
  add_worker(trainsoak-worker-cpu worker/cpu_main.cpp trainsoak_cpu)
  add_dependencies(programs trainsoak-worker-cpu)

  # These go into users' programs, and must bring no library with them.
  file(GLOB guest_sources CONFIGURE_DEPENDS probes/guest/*.cpp)
  list(FILTER guest_sources EXCLUDE REGEX "_probe\\.cpp$")
  add_library(trainsoak_guest OBJECT ${guest_sources})
  target_link_options(trainsoak_guest INTERFACE ${forwarded_libraries})
  set_target_properties(trainsoak_guest PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  add_library(trainsoak-heap MODULE probes/guest/heap_probe.cpp probes/guest/unwind_probe.cpp)
  target_link_libraries(trainsoak-heap PRIVATE trainsoak_guest)
  # Bound at once, since the loader must not be entered from inside malloc.
  target_link_options(trainsoak-heap PRIVATE LINKER:-z,now)
  foreach(guest trainsoak_guest trainsoak-heap)
    target_compile_options(${guest} PRIVATE -fno-exceptions)
  endforeach()
  add_library(trainsoak-cupti MODULE probes/cupti_probe.cpp ../kernels/cuda/allocations.cpp)
  foreach(probe trainsoak-heap trainsoak-cupti)
    set_target_properties(${probe} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TRAINSOAK_LIBEXEC} SKIP_BUILD_RPATH ON
                                              CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    target_link_libraries(${probe} PRIVATE Boost::headers ${CMAKE_DL_LIBS})
    target_link_options(${probe} PRIVATE ${TRAINSOAK_OWN_RUNTIME})
    add_dependencies(programs ${probe})
  endforeach()
endif()
# Only a checkout has this: the archive holds every worker.
file(MAKE_DIRECTORY ${TRAINSOAK_LIBEXEC})
if(PROJECT_BINARY_DIR STREQUAL "${PROJECT_SOURCE_DIR}/build")
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/tools/build-worker ${TRAINSOAK_LIBEXEC}/build-worker SYMBOLIC)
endif()
if(TARGET trainsoak_opencl)
  add_worker(trainsoak-worker-opencl worker/opencl_main.cpp trainsoak_opencl)
  add_dependencies(programs trainsoak-worker-opencl)
else()
  file(REMOVE ${TRAINSOAK_LIBEXEC}/trainsoak-worker-opencl)
endif()
foreach(major 12 13)
  if(NOT major IN_LIST TRAINSOAK_CUDA_MAJORS)
    file(REMOVE ${TRAINSOAK_LIBEXEC}/trainsoak-worker-cuda${major})  # left by an earlier configuration
    continue()
  endif()
  add_worker(trainsoak-worker-cuda${major} worker/cuda_main.cpp trainsoak_cuda${major})
  add_dependencies(programs trainsoak-worker-cuda${major})
endforeach()
