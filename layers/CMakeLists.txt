add_library(trainsoak_layers STATIC
  backward.cpp forward.cpp idx.cpp input.cpp json_field.cpp memory_plan.cpp model.cpp single_layer.cpp
  trainer.cpp workload.cpp)
target_link_libraries(trainsoak_layers PUBLIC trainsoak_kernels nlohmann_json::nlohmann_json PRIVATE ZLIB::ZLIB)
