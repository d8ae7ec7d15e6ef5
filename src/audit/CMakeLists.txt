tfhpc_library(audit
  audit.cpp auditor.cpp call_graph.cpp combine.cpp elf_image.cpp fatbin.cpp linkage.cpp
  linked_code.cpp python_base.cpp python_modules.cpp python_source.cpp
  wheel.cpp wheel_archive.cpp x86_branches.cpp x86_code.cpp x86_decoder.cpp
  x86_forms.cpp x86_needs.cpp x86_users.cpp)
target_link_libraries(tfhpc_audit
  PUBLIC tfhpc_model
  PRIVATE PkgConfig::deflate PkgConfig::elf PkgConfig::zip Zydis::Zydis)
