hearth_add_library(io)
# A parallel HDF5's headers include MPI's.
target_link_libraries(hearth_io PUBLIC hearth_core PRIVATE HDF5::HDF5 MPI::MPI_C ZLIB::ZLIB)
target_link_libraries(hearth_io PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(hearth_io PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
