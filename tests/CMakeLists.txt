find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.cpp)
add_executable(unit-tests unit/testing.cpp ${unit_tests})
target_compile_definitions(unit-tests PRIVATE TFHPC_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_compile_options(unit-tests PRIVATE -O0)
target_link_libraries(unit-tests PRIVATE tfhpc_doctor tfhpc_inspect tfhpc_jobgen
  rapidcheck Zydis::Zydis)
if(Catch2_VERSION VERSION_LESS 3)
  target_sources(unit-tests PRIVATE unit/main.cpp)
  set_source_files_properties(unit/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  target_link_libraries(unit-tests PRIVATE Catch2::Catch2WithMain)
endif()

set(here ${CMAKE_CURRENT_SOURCE_DIR})

# tfhpc_test(NAME COMMAND... [PROPERTIES ...])
function(tfhpc_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" PROPERTIES)
  add_test(NAME ${name} COMMAND ${test_UNPARSED_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "TFHPC_BUILD_DIR=${PROJECT_BINARY_DIR};RC_PARAMS=seed=1"
    SKIP_RETURN_CODE 77 TIMEOUT 1500 ${test_PROPERTIES})
endfunction()

tfhpc_test(unit unit-tests)

# The only step that uses the network.
tfhpc_test(fetch ${here}/testbed/fetch PROPERTIES FIXTURES_SETUP downloads COST 1000)

tfhpc_test(fetch.slow ${here}/testbed/fetch --slow
  PROPERTIES FIXTURES_SETUP slow_downloads FIXTURES_REQUIRED downloads LABELS slow)

foreach(suite command_line survey survey_data survey_gpus survey_records survey_pasted groups check
    check_inputs check_links explain explain_endings launcher recipes
    releases jobgen jobgen_options jobgen_software job_sweeps pbs_and_lsf container_files installed
    doctor build_scripts old_sites manual install_plans commands proofs
    reports apply automation check_cache imports prove remedies status usage)
  tfhpc_test(integration.${suite} ${here}/integration/run offline test_${suite}.py
    PROPERTIES FIXTURES_REQUIRED downloads)
endforeach()
# tfhpc_split_test(SUITE CASES): the longest cases, which pytest's -k selects, go with the slow tests.
function(tfhpc_split_test suite cases)
  set(run ${here}/integration/run offline test_${suite}.py)
  tfhpc_test(integration.${suite} ${run} -k "not (${cases})" PROPERTIES FIXTURES_REQUIRED downloads)
  tfhpc_test(sweep.${suite} ${run} -k "${cases}" PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
endfunction()
tfhpc_split_test(faults "disk_that_fills and build")
tfhpc_split_test(install "mirror or full_disk or hard_links or fetched_elsewhere")
tfhpc_split_test(local_builds one_command)
tfhpc_split_test(miniatures test_1_0)
tfhpc_split_test(offline "carried or would_still")
tfhpc_split_test(rehearsals "known_to_break or whole_target")
tfhpc_test(integration.modules ${here}/integration/run offline test_modules.py test_module_setup.py
  test_stages.py test_starts.py -k "not tcl4" PROPERTIES FIXTURES_REQUIRED downloads)
tfhpc_test(sweep.modules ${here}/integration/run offline test_modules.py test_module_setup.py
  test_stages.py test_starts.py -k tcl4 PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
foreach(suite gpu_rules arm_recipes)
  tfhpc_test(integration.${suite} ${here}/integration/run offline test_${suite}.py
    PROPERTIES FIXTURES_REQUIRED downloads)
endforeach()
# The first run downloads the sources of two libraries.
tfhpc_test(package ${CMAKE_CPACK_COMMAND} --config ${PROJECT_BINARY_DIR}/CPackConfig.cmake
  PROPERTIES FIXTURES_SETUP packages)
tfhpc_test(integration.packages ${here}/integration/run offline test_packages.py)
set_tests_properties(integration.packages PROPERTIES FIXTURES_REQUIRED "downloads;packages")
tfhpc_test(cluster.tarball ${here}/integration/run cluster cluster/test_tarball.py)
set_tests_properties(cluster.tarball PROPERTIES FIXTURES_REQUIRED "downloads;packages")
tfhpc_test(cluster.arm ${here}/integration/run cluster cluster/test_arm.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
# Each of these has a part that needs the slow tests' downloads.
foreach(suite choice pools)
  tfhpc_test(integration.${suite} ${here}/integration/run offline test_${suite}.py
    -k "not mpirun and not xla" PROPERTIES FIXTURES_REQUIRED downloads)
endforeach()
tfhpc_test(sweep.starts ${here}/integration/run offline test_choice.py test_pools.py
  -k "mpirun or xla" PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(integration.tensorflow_proof ${here}/integration/run offline test_tensorflow_proof.py
  -k "not sweep" PROPERTIES FIXTURES_REQUIRED downloads)
tfhpc_test(sweep.tensorflow_proof ${here}/integration/run offline test_tensorflow_proof.py
  -k sweep PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
foreach(suite apply_lock status_page)
  tfhpc_test(sweep.${suite} ${here}/integration/run offline test_${suite}.py
    PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
endforeach()
foreach(suite frameworks architectures cuda gpu_command recipes_material imports_real)
  tfhpc_test(sweep.${suite} ${here}/integration/run offline test_${suite}.py
    PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
endforeach()
tfhpc_test(sweep.check ${here}/integration/run offline test_check_sweep.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(sweep.check_packages ${here}/integration/run offline test_check_packages.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow TIMEOUT 3600)
tfhpc_test(integration.kills ${here}/integration/run offline test_kills.py -k a_few)
tfhpc_test(sweep.kills ${here}/integration/run offline test_kills.py -k 200 PROPERTIES LABELS slow)
tfhpc_test(integration.locks ${here}/integration/run offline test_locks.py -k "not 200")
tfhpc_test(sweep.locks ${here}/integration/run offline test_locks.py -k 200 PROPERTIES LABELS slow)
tfhpc_test(integration.sharing ${here}/integration/run offline test_admins.py test_proxy.py
  test_wheel_format.py -k "not bazel and not micromamba" PROPERTIES FIXTURES_REQUIRED downloads)
tfhpc_test(sweep.sharing ${here}/integration/run offline test_admins.py test_proxy.py
  -k "bazel or micromamba" PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(cluster.two_admins ${here}/integration/run cluster cluster/test_two_admins.py
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(containers ${here}/integration/run offline test_containers.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(from_source ${here}/integration/run plain test_from_source.py PROPERTIES LABELS slow)
foreach(release 13 14)
  tfhpc_test(cluster.debian_${release} ${here}/testbed/debian ${release} --test
    PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
endforeach()
# The other quick tests use libslurm, so this one uses Slurm's commands.
tfhpc_test(cluster.strict env TFHPC_NO_LIBSLURM=1 ${here}/integration/run strict cluster/test_strict.py
  -k "not rate_limit" PROPERTIES FIXTURES_REQUIRED downloads COST 400)
tfhpc_test(cluster.strict_libslurm ${here}/integration/run strict cluster/test_strict.py
  -k "not rate_limit" PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(cluster.commands ${here}/testbed/cluster-tests commands
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
foreach(suite outages own_jobs docs prove real_apply exclusion)
  tfhpc_test(cluster.${suite} ${here}/integration/run cluster cluster/test_${suite}.py
    PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
endforeach()
set_tests_properties(cluster.docs PROPERTIES TIMEOUT 3600 COST 800)
tfhpc_test(cluster.job_scripts ${here}/integration/run centre cluster/test_job_scripts.py
  PROPERTIES FIXTURES_REQUIRED downloads COST 500)
foreach(suite whole_job trouble configurations accounts real_install tcl_modules year)
  tfhpc_test(cluster.${suite} ${here}/integration/run cluster cluster/test_${suite}.py
    PROPERTIES FIXTURES_REQUIRED downloads COST 500)
endforeach()
tfhpc_test(cluster.survey ${here}/integration/run centre cluster/test_cluster_survey.py
  PROPERTIES FIXTURES_REQUIRED downloads COST 400)
tfhpc_test(cluster.mistakes ${here}/integration/run cluster cluster/test_mistakes.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(integration.receipt ${here}/integration/run offline test_receipt.py test_workers.py
  -k "not real" PROPERTIES FIXTURES_REQUIRED downloads)
tfhpc_test(sweep.workers ${here}/integration/run offline test_receipt.py test_workers.py
  -k real PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(cluster.receipts ${here}/integration/run cluster cluster/test_receipts.py
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(cluster.sweeps ${here}/integration/run cluster cluster/test_sweeps.py -k "not accounting"
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(cluster.sweeps_accounting ${here}/integration/run centre cluster/test_sweeps.py -k accounting
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(sweep.qemu ${here}/integration/run offline test_survey_sweep.py
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(sweep.recipes ${here}/integration/run offline test_recipes_sweep.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(cluster.shapes ${here}/integration/run centre cluster/test_job_shapes.py
  PROPERTIES FIXTURES_REQUIRED downloads COST 400)
tfhpc_test(cluster.grid_engine ${here}/integration/run plain test_grid_engine.py test_job_sweeps_elsewhere.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(sweep.resume ${here}/integration/run offline test_resume_keras.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow)
tfhpc_test(cluster.resume ${here}/integration/run cluster cluster/test_resume.py
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(cluster.retries ${here}/integration/run centre cluster/test_retries.py
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)
tfhpc_test(cluster.tflite ${here}/integration/run cluster cluster/test_tflite.py
  PROPERTIES FIXTURES_REQUIRED slow_downloads LABELS slow COST 900)
set_tests_properties(cluster.tflite cluster.commands cluster.debian_13 cluster.debian_14 containers from_source
  sweep.recipes_material PROPERTIES TIMEOUT 7200)
tfhpc_test(cluster.lifetime ${here}/integration/run plain test_testbed.py)
tfhpc_test(demo ${here}/integration/run plain test_demo.py
  PROPERTIES FIXTURES_REQUIRED downloads LABELS slow)

foreach(linter clang-format shellcheck flake8 mypy luacheck)
  tfhpc_test(lint.${linter} ${here}/lint ${linter})
endforeach()
file(GLOB folders RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/*)
foreach(folder ${folders} tests)
  tfhpc_test(lint.clang-tidy.${folder} ${here}/lint clang-tidy ${folder})
endforeach()
tfhpc_test(lint.clang-tidy.site-config ${here}/lint clang-tidy site-config
  PROPERTIES FIXTURES_REQUIRED downloads)
