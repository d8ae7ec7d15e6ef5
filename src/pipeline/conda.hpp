#pragma once

#include "pipeline/solution.hpp"
#include "site/site.hpp"
#include "site/toolchains.hpp"

namespace tfhpc {

/// The conda packages of a recipe's tool or base.
struct CondaSpecs {
    Strings specs;
    std::string arch;

    /// What names their environment and their list of packages.
    [[nodiscard]] Strings identity() const;
};

/// Makes a conda-forge environment at `prefix`, unless a finished one is there. Needs no network if
/// the site's downloads have the packages of these specs. Pure-Python `wheels` are installed in it
/// too. If there are `exact` packages, it gets those, and nothing is solved.
void make_conda_environment(const Site& site, const CondaSpecs& wanted, const fs::path& prefix,
                            const std::vector<Download>& wheels = {}, const Solution& exact = {});

/// The packages of an environment from `make_conda_environment`, with their checksums. None if it
/// is not finished.
Solution conda_packages_in(const Site& site, const CondaSpecs& wanted, const fs::path& prefix);

/// Removes passwords from the URLs in conda's records, and makes all files readable whatever umask
/// filled conda's cache.
void make_fit_to_share(const fs::path& prefix, const Environment& environment);

/// Adds the packages of an environment from `make_conda_environment` to the site's downloads.
void keep_conda_packages(const Site& site, const CondaSpecs& wanted, const fs::path& prefix);

/// The packages that `keep_conda_packages` kept, in the order in which to install them.
std::vector<Download> kept_conda_packages(const Site& site, const CondaSpecs& wanted);

/// Specs for exactly the packages of an environment.
Strings conda_pins(const fs::path& prefix);

}  // namespace tfhpc
