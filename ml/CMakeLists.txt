hearth_add_library(ml)
target_link_libraries(hearth_ml PUBLIC hearth_core)
