#pragma once

#include "model/isa.hpp"
#include "site/resources.hpp"

namespace tfhpc {

/// conda.toml, which explains each key.
struct CondaTable {
    struct Level {
        std::string name;
        std::string archspec;
        Version version;  ///< of `level_package`
    };

    struct UndeclaredNeed {
        std::string package;
        Version from;
        std::string level;
    };

    std::vector<Version> glibc;
    Strings cuda_packages;
    std::string level_package;
    std::map<std::string, std::string> platforms;  ///< by architecture
    std::vector<Level> levels;                     ///< in the order of the site's levels
    std::vector<UndeclaredNeed> undeclared{};

    /// The site's keys replace the shipped ones. Throws InputError.
    static CondaTable load(const Resources& resources, const IsaTable& isa);
};

}  // namespace tfhpc
