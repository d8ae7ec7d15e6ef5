tfhpc_library(model
  catalog.cpp cpuinfo.cpp gpus.cpp groups.cpp index_file.cpp isa.cpp json.cpp node.cpp
  node_changes.cpp nvidia_smi.cpp requirements.cpp site_layout.cpp x86_advice.cpp x86_cpuid.cpp)
target_link_libraries(tfhpc_model PUBLIC tfhpc_support)
set_source_files_properties(site_layout.cpp PROPERTIES
  COMPILE_DEFINITIONS TFHPC_DEFAULT_SITE="${TFHPC_DEFAULT_SITE}")
