# Unpacks the archive that cpack makes, and uses it through pkg-config.

include(${CMAKE_CURRENT_LIST_DIR}/steps.cmake)

find_program(pkg_config NAMES pkg-config pkgconf)
if(NOT pkg_config)
  message(FATAL_ERROR "there is no pkg-config")
endif()

cmake_path(REPLACE_FILENAME CMAKE_COMMAND cpack OUTPUT_VARIABLE cpack)
run(${cpack} --config ${BUILD}/CPackConfig.cmake -B ${SCRATCH}/packed)
file(GLOB archive ${SCRATCH}/packed/*.tar.gz)
file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${SCRATCH})
file(REMOVE_RECURSE ${SCRATCH}/packed)
file(GLOB prefix ${SCRATCH}/hearth-*)

set(ENV{PKG_CONFIG_PATH} ${prefix}/${LIBDIR}/pkgconfig)
execute_process(COMMAND ${pkg_config} --cflags --libs hearth
                OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${flags}")
run(${CMAKE_CXX_COMPILER} ${consumer_source}/consumer.cpp -o consumer ${flags})
train_from(${prefix} ${SCRATCH}/consumer)
file(REMOVE_RECURSE ${SCRATCH})
