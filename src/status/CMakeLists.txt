tfhpc_library(status USES pipeline)
