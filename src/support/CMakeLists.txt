tfhpc_library(support
  console.cpp environment.cpp files.cpp hostlist.cpp interrupt.cpp json.cpp parallel.cpp
  process.cpp quote.cpp secrets.cpp system.cpp text.cpp units.cpp version.cpp)
# Header-only, because the static programs use it and distributions ship no libfmt.a.
target_link_libraries(tfhpc_support PUBLIC fmt::fmt-header-only nlohmann_json::nlohmann_json Threads::Threads)
