#pragma once

#include "site/last_use.hpp"
#include "site/reach.hpp"
#include "status/disk.hpp"

// All that `tfhpc status` tells an admin.
namespace tfhpc {

struct ServedBuild {
    PublishedBuild entry;
    std::optional<std::int64_t> last_proof{};
    std::vector<LastUse> uses{};               ///< each user's last, the latest first
    std::optional<std::string> base_change{};  ///< if its imported environment is not as it was
};

/// The nodes of one group that get the same from a version.
struct Share {
    Offer offer;
    bool is_excluded = false;  ///< they get nothing, and groups.exclude says that they are not to
    Strings nodes{};
};

/// An offer's reason for people, without its list of CPU flags.
std::string brief_reason(const Offer& offer);

struct VersionStatus {
    std::string module;
    std::vector<ServedBuild> builds{};  ///< none while its first are under way, or have failed
    Strings origins{};                  ///< installed, imported, or the names of recipes
    std::optional<std::string> ends_on{};
    std::optional<std::string> series{};  ///< as in 2.x, if that loads it
    bool is_default = false;
    VersionDisk disk{};
    std::vector<std::vector<Share>> shares{};  ///< for each of `SiteStatus::groups`

    [[nodiscard]] bool is_hidden() const { return !builds.empty() && builds[0].entry.is_hidden; }
    /// The oldest of its builds' last proofs, since a version is no better than its stalest build.
    /// Nothing if one has none.
    [[nodiscard]] std::optional<std::int64_t> last_proof() const;
    [[nodiscard]] std::optional<LastUse> last_use() const;
};

struct SiteStatus {
    std::vector<BuildRecord> records;  ///< the latest attempt at each build
    Catalog catalog;
    Strings groups{};                       ///< "other" has the nodes that no level fits
    std::vector<VersionStatus> versions{};  ///< in natural order
    DiskUse disk{};
    bool knows_uses = false;  ///< the site records them, and this user may read that

    static SiteStatus of(const Site& site, std::vector<BuildRecord> records);
    /// Whether an attempt's build has been removed.
    [[nodiscard]] bool is_gone(const BuildRecord& record) const;
    /// Null for a build that is not served.
    [[nodiscard]] const ServedBuild* find(const BuildName& name) const;
};

}  // namespace tfhpc
