file(GLOB operations CONFIGURE_DEPENDS ops/*.cpp)
add_library(trainsoak_layers STATIC
  backward.cpp canonical_form.cpp forward.cpp idx.cpp input.cpp json_field.cpp memory_plan.cpp model.cpp single_layer.cpp
  synthetic.cpp trainer.cpp value.cpp workload.cpp ${operations})
target_link_libraries(trainsoak_layers PUBLIC trainsoak_kernels nlohmann_json::nlohmann_json PRIVATE ZLIB::ZLIB)
# Apart, so that the library for users' programs does not come to need zlib.
set_source_files_properties(idx.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
