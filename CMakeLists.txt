cmake_minimum_required(VERSION 3.22)
project(tfhpc VERSION 0.1.0 LANGUAGES C CXX)

set(TFHPC_DEFAULT_SITE "" CACHE PATH "The site directory where neither --site nor TFHPC_SITE is given")
option(TFHPC_STATIC "Link what runs on every node statically, so that it starts on the oldest" ON)
option(TFHPC_SLURM "Talk to Slurm, if libslurm is found" ON)
option(TFHPC_WERROR "Treat compiler warnings as errors" OFF)
option(TFHPC_TESTS "Build the tests, which need more than tfhpc does; ./bootstrap test sets this" OFF)

# Most of the compiler's time would go to the same headers and templates in every file.
option(CMAKE_UNITY_BUILD "Compile each folder as one file; OFF is quicker after a small edit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
add_compile_options(-Wall -Wextra -ffunction-sections $<$<BOOL:${TFHPC_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns wrongly inside std::string's operator+ (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)
find_package(zydis 4 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cpuid REQUIRED IMPORTED_TARGET libcpuid)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(deflate REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(zip REQUIRED IMPORTED_TARGET libzip)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_path(TFHPC_BOOST_INCLUDE_DIR boost/locale/encoding_utf.hpp REQUIRED)
find_path(TFHPC_TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(TFHPC_MUSTACHE_INCLUDE_DIR kainjow/mustache.hpp REQUIRED)

# Two savings of compile time. All targets share one precompiled header. And the code that only
# waits for Slurm, the disk or the user is optimised less than what the benchmarks measure.
function(tfhpc_compile_quickly target)
  if(target STREQUAL tfhpc_support)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map>
      <set> <fmt/format.h> <nlohmann/json.hpp>)
  elseif(NOT target STREQUAL tfhpc-gpus) # which is C
    target_precompile_headers(${target} REUSE_FROM tfhpc_support)
  endif()
  if(CMAKE_CXX_FLAGS_RELEASE MATCHES -O2 AND
      NOT target MATCHES "(support|model|launcher|run|site|survey|audit|explain)$")
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  endif()
endfunction()

# Each folder of src/ is a library, so the link graph shows who may use whom. It has all the
# folder's .cpp files but those of programs, and those that are named after EXCEPT.
function(tfhpc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "USES;EXCEPT")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  list(REMOVE_ITEM sources ${library_EXCEPT} "")
  add_library(tfhpc_${name} STATIC ${sources})
  tfhpc_compile_quickly(tfhpc_${name})
  set_property(GLOBAL APPEND PROPERTY TFHPC_LIBRARIES tfhpc_${name})
  list(TRANSFORM library_USES PREPEND tfhpc_)
  target_link_libraries(tfhpc_${name} PUBLIC ${library_USES})
  target_include_directories(tfhpc_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
endfunction()

# The launcher reads no TOML, so the few facts that it needs are compiled in. This gives the quoted
# words on each line `KEY = ...` of these files of site-config/, with blanks between them.
function(tfhpc_site_config_words result key pattern)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/site-config/${pattern})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file ${files})
    file(STRINGS ${file} lines REGEX "^${key} = ")
    string(REGEX MATCHALL "\"[^\"]+\"" quoted "${lines}")
    list(APPEND words ${quoted})
  endforeach()
  list(JOIN words " " text)
  string(REPLACE "\"" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

add_custom_target(programs)

# The build tree has the layout of an installed one, and programs find the rest from their own path.
# A NATIVE program needs this system's libraries, and so stays out of the packages.
function(tfhpc_program name directory)
  cmake_parse_arguments(PARSE_ARGV 2 program NATIVE "" "")
  add_executable(${name} ${program_UNPARSED_ARGUMENTS})
  tfhpc_compile_quickly(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  target_compile_definitions(${name} PRIVATE TFHPC_VERSION="${PROJECT_VERSION}")
  target_link_options(${name} PRIVATE LINKER:--gc-sections)
  add_dependencies(programs ${name})
  if(program_NATIVE)
    set(component COMPONENT native)
  endif()
  install(TARGETS ${name} DESTINATION ${directory} ${component})
endfunction()

function(tfhpc_stand_alone name)
  if(TFHPC_STATIC)
    target_link_options(${name} PRIVATE -static)
  endif()
endfunction()

# CMake would make these under the installer's umask, and users must enter them.
install(CODE [[
  set(folders bin libexec/tfhpc share/tfhpc share/man share/doc/tfhpc share/bash-completion/completions)
  list(TRANSFORM folders PREPEND "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/")
  execute_process(COMMAND sh -c "umask 022 && mkdir -p -- \"$@\"" sh ${folders})
]])

foreach(folder support model launcher scheduler site survey audit explain render jobgen pipeline
    apply container inspect doctor status cli)
  add_subdirectory(src/${folder})
endforeach()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/tfhpc)
foreach(folder jobscripts modulefiles site-config src/launcher/python)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${PROJECT_BINARY_DIR}/share/tfhpc/${name} SYMBOLIC)
  # Not the checkout's own modes, which are those of its owner's umask.
  install(DIRECTORY ${folder} DESTINATION share/tfhpc PATTERN __pycache__ EXCLUDE
    REGEX "/configure$|\\.sh$" PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endforeach()
install(FILES README.md LICENSE DESTINATION share/doc/tfhpc)
install(DIRECTORY docs DESTINATION share/doc/tfhpc)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/doc/tfhpc)
foreach(folder jobscripts modulefiles site-config) # which the docs link to
  file(CREATE_LINK ../../tfhpc/${folder} ${PROJECT_BINARY_DIR}/share/doc/tfhpc/${folder} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/doc DESTINATION share)

if(TFHPC_STATIC)
  add_subdirectory(packaging)
endif()

if(TFHPC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
