tfhpc_library(doctor USES apply explain)
