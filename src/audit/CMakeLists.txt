tfhpc_library(audit USES model)
target_link_libraries(tfhpc_audit PRIVATE PkgConfig::crypto PkgConfig::deflate PkgConfig::elf
  PkgConfig::lz4 PkgConfig::zip PkgConfig::zstd Zydis::Zydis)
