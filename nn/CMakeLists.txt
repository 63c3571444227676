hearth_add_library(nn)
target_link_libraries(hearth_nn PUBLIC hearth_core hearth_optim PRIVATE hearth_io)
target_link_libraries(hearth_nn PRIVATE nlohmann_json::nlohmann_json)
# For ZeRO's sharded state, the range checks of optimizers, and the readers of files.
target_include_directories(hearth_nn PRIVATE ../optim/src ../io/src)
