hearth_add_library(nn)
target_link_libraries(hearth_nn PUBLIC hearth_core hearth_optim PRIVATE hearth_io)
