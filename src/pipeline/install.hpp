#pragma once

#include "pipeline/from_install.hpp"

// `tfhpc install` and `tfhpc fetch PACKAGE`. With no group or target named, each is for all groups.
namespace tfhpc {

/// Makes and checks an environment for each group, and opens its attempt. No job is queued yet.
Installation install_package(const Site& site, const InstallArguments& words, const Strings& groups,
                             Publishing publishing);

/// What `install_package` would give each group. Downloads no package, and changes nothing.
Installation preview_package(const Site& site, const InstallArguments& words,
                             const Strings& groups);

/// Brings the packages into the site's downloads, so that installing needs no network.
Installation fetch_package(const Site& site, const InstallArguments& words, const Strings& targets);

}  // namespace tfhpc
