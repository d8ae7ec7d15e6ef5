#pragma once

#include "pipeline/conda.hpp"
#include "pipeline/install_request.hpp"

// site.lock, which holds the exact packages of what site.toml declares. It names no path of the
// site and no host: each package's `url` is only PLATFORM/FILE until `in_channel` completes it.
namespace tfhpc {

/// What an `install` table came to.
struct LockedInstall {
    std::string asked;  ///< tensorflow/2.19
    Strings with;
    Strings groups;
    std::string module;  ///< tensorflow/2.19.1-suffix
    Version python;
    std::vector<Solution> environments{};

    /// 2.19.1
    [[nodiscard]] std::string version() const;
    /// Whether it settles the version of this request, whatever else has changed in its table.
    [[nodiscard]] bool has_version_for(const InstallRequest& request) const;
    /// Whether its environments are what this request asks for.
    [[nodiscard]] bool has_packages_for(const InstallRequest& request) const;
    /// Adds those that it lacks. They come first, and so win over others that are as good.
    void add(const std::vector<Solution>& solutions);
};

/// A recipe's base, or one of its tools, from conda-forge.
struct LockedInput {
    std::string module;
    std::string part;  ///< base, gcc-7.3
    CondaSpecs wanted;
    Solution solution;
};

struct SiteLock {
    std::vector<LockedInstall> installs;
    std::vector<LockedInput> inputs;

    /// Empty if there is no such file. Throws InputError.
    static SiteLock load(const Site& site);
    [[nodiscard]] std::string text(const Site& site) const;
};

/// Beside site.toml, or beside its target if that is a link into a checkout.
fs::path lock_path(const SiteLayout& site);

/// tensorflow/2.19, however the request was spelt.
std::string asked_by(const InstallRequest& request);

Solution in_channel(Solution solution, const std::string& channel_url);

}  // namespace tfhpc
