#pragma once

#include "site/site.hpp"

// A site's copies of what jobs need from tfhpc. Nodes are only known to mount the site, and jobs
// must go on while tfhpc is moved or rebuilt.
namespace tfhpc {

/// Each copy, with its original.
using RuntimeFiles = std::vector<std::pair<fs::path, fs::path>>;

/// The launcher and its hook. Each file comes before those that use it.
RuntimeFiles launcher_files(const Resources& resources, const SiteLayout& layout);

/// The `launcher_files`, and tfhpc-explain with its tables. In a site that serves several
/// architectures, they are those of this machine's.
RuntimeFiles runtime_files(const Site& site, const Catalog& catalog);

/// The architectures that have builds, but whose launcher is not yet in the site.
Strings architectures_without_launcher(const SiteLayout& site, const Catalog& catalog);

/// Writes the `runtime_files`, the hook of each Python in the catalog, and the modules' commands.
/// Also readies the directory for the records of use.
void install_runtime(const Site& site, const Catalog& catalog);

}  // namespace tfhpc
