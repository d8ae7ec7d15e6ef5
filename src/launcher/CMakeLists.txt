tfhpc_library(launcher USES model)
tfhpc_site_config_words(sure sure worker-launchers.toml)
tfhpc_site_config_words(likely likely worker-launchers.toml)
set_property(SOURCE budget.cpp PROPERTY COMPILE_DEFINITIONS TFHPC_SURE_LAUNCHERS="${sure}"
  TFHPC_LIKELY_LAUNCHERS="${likely}")

tfhpc_program(tfhpc-run bin main.cpp)
target_link_libraries(tfhpc-run PRIVATE tfhpc_launcher)
tfhpc_stand_alone(tfhpc-run)
# The script changes only the speed, so a linker that cannot read it, such as gold, does without.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/start_up.ld)
include(CheckLinkerFlag)
check_linker_flag(CXX "-T${script}" TFHPC_LINKER_TAKES_SCRIPT)
if(TFHPC_STATIC AND TFHPC_LINKER_TAKES_SCRIPT)
  target_link_options(tfhpc-run PRIVATE "-T${script}")
  set_property(TARGET tfhpc-run PROPERTY LINK_DEPENDS ${script})
endif()

# It names no library and no version of a symbol, so any system loads it.
add_library(tfhpc-cpus MODULE schedulable_cpus.c)
target_compile_options(tfhpc-cpus PRIVATE -fno-stack-protector -U_FORTIFY_SOURCE)
set_target_properties(tfhpc-cpus PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/tfhpc)
target_link_options(tfhpc-cpus PRIVATE -nostdlib)
add_dependencies(programs tfhpc-cpus)
install(TARGETS tfhpc-cpus DESTINATION libexec/tfhpc)
