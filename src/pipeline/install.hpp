#pragma once

#include "pipeline/from_install.hpp"

// `tfhpc install` and `tfhpc fetch PACKAGE`. With no group or target named, each is for all groups.
namespace tfhpc {

/// Asks the channel what each group is to get. `earlier` is as for `plan_install`.
InstallPlan plan_package(const Site& site, const InstallRequest& request,
                         const std::vector<Node>& nodes, const Strings& groups,
                         const std::vector<Solution>& earlier = {});

/// Gives each group the best of the locked environments, whose version and Python the request has.
/// Asks the channel only for nodes that run none of them, or whose GPUs none of them uses.
InstallPlan plan_locked_package(const Site& site, const InstallRequest& request,
                                const std::vector<Node>& nodes, const Strings& groups,
                                std::vector<Solution> locked);

/// Makes and checks an environment for each group, and opens its attempt. No job is queued yet.
Installation install_package(const Site& site, const InstallArguments& words, const Strings& groups,
                             Publishing publishing);

/// What `install_package` would give each group. Downloads no package, and changes nothing.
Installation preview_package(const Site& site, const InstallArguments& words,
                             const Strings& groups);

/// Brings the packages into the site's downloads, so that installing needs no network.
Installation fetch_package(const Site& site, const InstallArguments& words, const Strings& targets);

}  // namespace tfhpc
