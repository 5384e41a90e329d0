# What tools/simulate-gpu preloads. One build serves both workers. The name starts as the CUDA runtime's does, so that a
# leak on the device is blamed on its caller.
list(GET TRAINSOAK_CUDA_MAJORS 0 first_major)
add_library(simulator SHARED cublaslt.cpp cudart.cpp cudnn.cpp cupti.cpp device.cpp launch.cpp lookup.cpp machine.cpp memory.cpp
                             nvml.cpp settings.cpp)
set_target_properties(simulator PROPERTIES OUTPUT_NAME cudart_simulated SKIP_BUILD_RPATH ON COMPUTES ON UNITY_BUILD OFF)
target_link_libraries(simulator PRIVATE host_execution trainsoak_base cuda${first_major}::headers)
target_link_options(simulator PRIVATE ${TRAINSOAK_OWN_RUNTIME} LINKER:-Bsymbolic
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_definitions(simulator PRIVATE DESCRIBED_DRIVER="$<TARGET_FILE:trainsoak-driver>")
foreach(major IN LISTS TRAINSOAK_CUDA_MAJORS)
  add_library(simulator_properties${major} OBJECT properties.cpp)
  target_link_libraries(simulator_properties${major} PRIVATE cuda${major}::headers Boost::headers)
  target_link_libraries(simulator PRIVATE simulator_properties${major})
endforeach()

# Empty libraries. Once loaded they answer to these names, whatever else is installed, and lead dlsym to the simulator.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_custom_target(simulated-gpu)
foreach(file nvidia-ml.so.1 cupti.so.12 cupti.so.13 cuda.so.0)
  add_library(${file} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  set_target_properties(${file} PROPERTIES SUFFIX "" SKIP_BUILD_RPATH ON)
  target_link_libraries(${file} PRIVATE simulator)
  target_link_options(${file} PRIVATE -nostdlib LINKER:--no-as-needed)
  add_dependencies(simulated-gpu ${file})
endforeach()
