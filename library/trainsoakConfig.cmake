# The package lies in lib/cmake/trainsoak, and may be moved anywhere.
get_filename_component(_trainsoak_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT TARGET trainsoak::trainsoak)
  add_library(trainsoak::trainsoak SHARED IMPORTED)
  set_target_properties(trainsoak::trainsoak PROPERTIES
    IMPORTED_LOCATION "${_trainsoak_prefix}/lib/libtrainsoak.so"
    IMPORTED_SONAME libtrainsoak.so
    INTERFACE_INCLUDE_DIRECTORIES "${_trainsoak_prefix}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_17)
endif()
unset(_trainsoak_prefix)
