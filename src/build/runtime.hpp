#pragma once

#include "site/site.hpp"

// A site's copies of what jobs need from tfhpc. The site is all that nodes are known to see, and
// jobs go on while tfhpc is moved or built again.
namespace tfhpc {

/// Each copy, with its original.
using RuntimeFiles = std::vector<std::pair<fs::path, fs::path>>;

/// The launcher and its hook, in an order that keeps them whole.
RuntimeFiles launcher_files(const Resources& resources, const SiteLayout& layout);

/// Those, and tfhpc-explain with its tables.
RuntimeFiles runtime_files(const Site& site);

/// Also packs the hook for each Python in the catalog.
void install_runtime(const Site& site, const Catalog& catalog);

}  // namespace tfhpc
