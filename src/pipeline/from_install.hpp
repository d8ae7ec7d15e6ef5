#pragma once

#include "pipeline/attempt.hpp"
#include "pipeline/install_plan.hpp"

namespace tfhpc {

struct InstalledBuild {
    PublishedBuild entry;
    Solution solution;
    std::string conda_build;  ///< conda-forge's name for its build of the package
    Strings groups{};
    std::vector<Node> nodes{};  ///< those for which it is the best build
};

/// Nodes of one group that get no build, or none for their GPUs, and why.
struct Shortfall {
    std::string group;
    Strings nodes{};
    Strings reasons{};
    std::optional<std::string> command{};  ///< that compiles a build for them
};

struct Installation {
    std::string module;
    Version python;
    std::vector<InstalledBuild> builds{};
    std::vector<Shortfall> unserved{};
    std::vector<Shortfall> only_on_cpu{};  ///< they have GPUs, and get a build that uses none
    Strings warnings{};
    std::vector<Attempt> attempts{};  ///< none in a dry run
};

/// What each group would get, as far as the packages tell without being downloaded.
Installation preview_install(const Site& site, const InstallPlan& plan);

/// Makes and checks the environments, and opens an attempt for each. No job is queued yet.
Installation start_install(const Site& site, const Inventory& inventory, const InstallPlan& plan,
                           Publishing publishing);

}  // namespace tfhpc
