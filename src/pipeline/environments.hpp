#pragma once

#include "pipeline/solution.hpp"
#include "site/site.hpp"
#include "support/file_lock.hpp"

// The environments that `tfhpc install` makes in a site's bases/.
namespace tfhpc {

/// Where a module's environment with these packages lies.
fs::path prefix_for(const SiteLayout& site, const std::string& module, const Solution& solution);

/// Whether the name is one that `prefix_for` gives. A recipe's base is named by a checksum alone.
bool is_named_by_install(const fs::path& prefix);

/// Whether an environment has been made there, and is whole.
bool is_installed(const fs::path& prefix);

/// The exact packages of an installed environment, or of any other conda environment.
Solution packages_in(const fs::path& prefix);

/// Points the URLs at the site's downloads, for the packages that it or its mirrors have.
/// micromamba downloads the rest, with its own settings for proxies and certificates.
Solution with_local_files(const Site& site, Solution solution, const fs::path& scratch);

/// The size of the files in a prefix, whether or not others share them.
std::int64_t size_on_disk(const fs::path& prefix);

/// Makes environments. It holds a lock, so no other command makes or deletes any meanwhile.
class EnvironmentMaker {
public:
    explicit EnvironmentMaker(const Site& site);
    EnvironmentMaker(const EnvironmentMaker&) = delete;
    EnvironmentMaker& operator=(const EnvironmentMaker&) = delete;
    ~EnvironmentMaker();

    /// Does nothing if the environment exists. On failure it deletes what it made, and throws
    /// Error.
    void make(const fs::path& prefix, const Solution& solution, const std::string& platform) const;

private:
    const Site& site_;
    FileLock lock_;
    fs::path cache_;
};

/// Deletes the environments that no build or attempt uses. Each becomes a link to another of its
/// module, because users' virtual environments start their Python from it.
void delete_unused_environments(const Site& site);

}  // namespace tfhpc
