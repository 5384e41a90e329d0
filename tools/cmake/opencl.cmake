# The OpenCL worker is built only where this names a folder with Clang 22, CLBlast, the loader and its headers.
set(TRAINSOAK_OPENCL_ROOT "" CACHE PATH "Such as /usr")
if(NOT TRAINSOAK_OPENCL_ROOT OR TRAINSOAK_SANITIZE)
  return()
endif()
block()
  set(where PATHS ${TRAINSOAK_OPENCL_ROOT} PATH_SUFFIXES bin include lib lib/x86_64-linux-gnu NO_DEFAULT_PATH NO_CACHE REQUIRED)
  find_program(clang clang-22 ${where})
  find_path(headers clblast_c.h ${where})
  find_library(clblast clblast ${where})
  find_library(loader OpenCL ${where})
  add_library(opencl::headers INTERFACE IMPORTED GLOBAL)
  target_include_directories(opencl::headers INTERFACE ${headers})
  target_compile_definitions(opencl::headers INTERFACE CL_TARGET_OPENCL_VERSION=300)
  add_library(opencl::libraries INTERFACE IMPORTED GLOBAL)
  target_link_libraries(opencl::libraries INTERFACE opencl::headers ${clblast} ${loader} ${CMAKE_DL_LIBS})
  file(REAL_PATH ${clblast} file)
  cmake_path(GET file FILENAME file)
  target_compile_definitions(opencl::libraries INTERFACE TRAINSOAK_CLBLAST_FILE="${file}")
  add_executable(opencl::clang IMPORTED GLOBAL)
  set_target_properties(opencl::clang PROPERTIES IMPORTED_LOCATION ${clang})
endblock()

# Makes one SPIR-V module of C++ and the OpenCL C that calls it. Clang reads the host compiler's headers, so that both
# lay out a kernel's arguments alike.
function(compile_spirv source entries module)
  set(flags --target=spirv64v1.0 -O2 -I${PROJECT_SOURCE_DIR} -Wall -Wextra $<$<BOOL:${TRAINSOAK_WERROR}>:-Werror>)
  list(TRANSFORM CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -isystem OUTPUT_VARIABLE includes)
  list(FILTER includes EXCLUDE REGEX "/gcc/[^/]+/[^/]+/include(-fixed)?$")
  add_custom_command(
    OUTPUT ${module}
    # All is inlined, since a parameter that is a reference gets a hint that SPIR-V 1.0 lacks.
    COMMAND opencl::clang ${flags} -std=c++23 -Xclang -fsycl-is-device -Xclang -aux-triple -Xclang x86_64-unknown-linux-gnu
            -fno-exceptions -fno-math-errno -mllvm -inline-threshold=100000 ${includes} -isystem ${Boost_INCLUDE_DIR}
            -MD -MF ${module}.d -MT ${module} -emit-llvm -c ${source} -o ${module}.bc
    # That pass would bring in OpIAddCarry, which PoCL lacks.
    COMMAND opencl::clang ${flags} -cl-std=CL2.0 -mllvm -disable-cgp -Xclang -mlink-builtin-bitcode -Xclang ${module}.bc -c ${entries} -o ${module}
    DEPENDS ${source} ${entries}
    DEPFILE ${module}.d
    COMMENT "Compiling kernels to SPIR-V"
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
