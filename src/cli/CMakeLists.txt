# Only tfhpc-full has these. The library has the rest, which the static tfhpc needs too.
set(full
  audit_report.cpp builds_report.cpp install_report.cpp apply.cpp build.cpp cancel.cpp check.cpp complete.cpp
  container.cpp doctor.cpp export.cpp fetch.cpp groups.cpp import.cpp init.cpp install.cpp
  jobgen.cpp logs.cpp manual.cpp modules.cpp promote.cpp prove.cpp remove.cpp status.cpp step.cpp which.cpp)
tfhpc_library(cli USES explain survey EXCEPT ${full})
target_compile_definitions(tfhpc_cli PRIVATE TFHPC_VERSION="${PROJECT_VERSION}")
target_link_libraries(tfhpc_cli PRIVATE CLI11::CLI11)

tfhpc_program(tfhpc bin front_main.cpp)
target_link_libraries(tfhpc PRIVATE tfhpc_cli tfhpc_plain_strings)
tfhpc_stand_alone(tfhpc)

tfhpc_program(tfhpc-full libexec/tfhpc NATIVE main.cpp ${full})
target_link_libraries(tfhpc-full PRIVATE tfhpc_cli tfhpc_apply tfhpc_container tfhpc_doctor tfhpc_inspect
  tfhpc_jobgen tfhpc_status)

set(man ${PROJECT_BINARY_DIR}/share/man/man1)
file(WRITE ${man}/tfhpc-run.1 ".so man1/tfhpc.1\n")
add_custom_command(TARGET tfhpc-full POST_BUILD COMMAND tfhpc-full manual man > ${man}/tfhpc.1)
install(DIRECTORY ${man} DESTINATION share/man)
foreach(name tfhpc tfhpc-run)
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${name})
endforeach()
