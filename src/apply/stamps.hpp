#pragma once

#include "site/site.hpp"

namespace tfhpc {

/// What `apply` made a build from. With these, a run that has nothing to do reads no machine code,
/// tries no compiler and asks no channel.
struct Stamp {
    std::string table;   ///< the identity of its table
    std::string inputs;  ///< a checksum of all else that it depends on
    std::string files;   ///< as `files_of` gives them
};

/// By the build's module.
using Stamps = std::map<std::string, Stamp>;

std::string files_of(const PublishedBuild& build);

/// None if the file is missing or damaged, which only makes the next run slower.
Stamps load_stamps(const SiteLayout& site);
void save_stamps(const SiteLayout& site, const Stamps& stamps);

}  // namespace tfhpc
