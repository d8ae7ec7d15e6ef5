tfhpc_library(build
  attempt.cpp base.cpp checksum.cpp conda.cpp download.cpp export.cpp from_import.cpp
  from_recipe.cpp inputs.cpp placement.cpp probe.cpp publish.cpp record.cpp refusals.cpp
  runtime.cpp scripts.cpp step.cpp wheel_check.cpp)
target_link_libraries(tfhpc_build
  PUBLIC tfhpc_audit tfhpc_render
  PRIVATE PkgConfig::crypto)
