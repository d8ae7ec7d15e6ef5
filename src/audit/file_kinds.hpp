#pragma once

#include "support/files.hpp"
#include "support/text.hpp"

// Which files of a tree or a wheel an audit reads, going by their names.
namespace tfhpc {

/// False for a file whose extension marks it as source, a header or the like.
bool may_be_code(std::string_view name);

/// As libx.so and libx.so.1.2 are, and libx.so.debug is not.
bool is_named_as_a_library(const fs::path& path);

/// Why a file that is named as a library, and is not ELF, cannot be loaded. Nothing for a script
/// of the linker's, which is not meant to be.
std::optional<std::string> damage_of(const fs::path& path);

/// The Python sources and the possible ELF files under `root`, sorted.
Strings files_in(const fs::path& root);

}  // namespace tfhpc
