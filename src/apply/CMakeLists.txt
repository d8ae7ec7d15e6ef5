tfhpc_library(apply USES pipeline)
