# Writes the version and commit into OUTPUT at every build. The file is touched only when they change.
execute_process(COMMAND git -C ${SOURCE} describe --always --abbrev=12 --dirty --exclude=*
                OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT COMMIT OR NOT EXISTS ${SOURCE}/.git)
  set(COMMIT unknown)
endif()
configure_file(${SOURCE}/bench/records/build.cpp.in ${OUTPUT} @ONLY)
