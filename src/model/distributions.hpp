#pragma once

#include <map>
#include <optional>
#include <string>

#include "support/files.hpp"

namespace tfhpc {

using Distributions = std::map<std::string, std::optional<std::string>>;

/// The version of each distribution in one directory, from names such as numpy-1.26.4.dist-info.
Distributions distributions_in(const fs::path& directory);

}  // namespace tfhpc
