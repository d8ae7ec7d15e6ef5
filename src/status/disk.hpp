#pragma once

#include "pipeline/record.hpp"

// Which version or which leftover holds each file of the site's builds and bases.
namespace tfhpc {

struct VersionDisk {
    std::int64_t bytes = 0;      ///< of all its files, each counted once
    std::int64_t own_bytes = 0;  ///< of those that no other served version has
};

/// Files that new jobs no longer get, or never did.
struct Leftover {
    enum class Freed {
        after_grace,  ///< by the first change to the site from `until` on
        on_removal,   ///< by `remove`, at once
        with_build    ///< only when the served build of that name is removed
    };
    std::string name;    ///< a build's module, or an environment's directory
    std::string reason;  ///< removed, replaced, unfinished, unused, or an attempt's state
    Freed freed;
    std::optional<std::int64_t> until{};
    /// What deleting it frees. Files that several leftovers share count for the last to go.
    std::int64_t bytes = 0;
};

struct DiskUse {
    std::map<std::string, VersionDisk> versions{};  ///< by module
    std::int64_t served_bytes = 0;
    std::vector<Leftover> leftovers{};
};

/// `latest` is the latest attempt at each build. What is still being built is not counted.
DiskUse measure_disk(const Site& site, const Catalog& catalog,
                     const std::vector<BuildRecord>& latest);

}  // namespace tfhpc
