# What cpack makes: one archive, or with -G DEB the packages hearth and hearth-cuda. The second is
# apart so that a node without a GPU needs none of NVIDIA's libraries.

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME hearth-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Hearth contributors" CACHE STRING "The packages' maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "^${PROJECT_SOURCE_DIR}/build")

# Left to itself, CPack ignores a lone component and its settings.
get_cmake_property(CPACK_COMPONENTS_ALL COMPONENTS)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_HEARTH_PACKAGE_NAME hearth)
set(CPACK_DEBIAN_HEARTH_DESCRIPTION "The libraries, their headers and the programs.")
set(CPACK_DEBIAN_HEARTH_PACKAGE_SUGGESTS dataset-fashion-mnist)
set(CPACK_DEBIAN_CUDA_DESCRIPTION "The CUDA back end.")
set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "hearth (= ${PROJECT_VERSION})")
# So that dpkg-shlibdeps finds the core library while it looks at the CUDA back end alone.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

# dpkg-shlibdeps misses the launcher, and that only OpenMP's OpenBLAS obeys our thread count.
set(CPACK_HEARTH_NEEDED_FILES ${MPIEXEC_EXECUTABLE} ${HEARTH_OPENBLAS_LIBRARY})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/DebianDependencies.cmake)

include(CPack)
