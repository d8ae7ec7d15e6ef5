tfhpc_library(site
  conda_table.cpp config.cpp hardware_tables.cpp packages.cpp recipe.cpp recipe_chain.cpp
  resources.cpp schedulers.cpp settings.cpp settings_reader.cpp sharing.cpp site.cpp toolchains.cpp)
target_link_libraries(tfhpc_site PUBLIC tfhpc_scheduler)
# Header-only, because the static tfhpc uses it and distributions ship no libtomlplusplus.a.
target_include_directories(tfhpc_site SYSTEM PRIVATE ${TFHPC_TOML_INCLUDE_DIR})
