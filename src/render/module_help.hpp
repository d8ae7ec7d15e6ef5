#pragma once

#include "site/site.hpp"

// The part of `module help` that depends on the cluster and on the environment's files. It lies
// beside the modulefiles, so that a new node or package does not make those stale.
namespace tfhpc {

fs::path module_help_file(const SiteLayout& site, const std::string& module);

/// Writes the file of each published module, and deletes the others.
void write_module_help(const Site& site, const Catalog& catalog);

}  // namespace tfhpc
