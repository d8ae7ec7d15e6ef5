#pragma once

#include "model/site_layout.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tfhpc {

/// A directory whose files stay as they are for as long as its stamp does.
struct Tree {
    fs::path path;
    std::string stamp;
};

/// Changes when a directory is replaced, or an entry is made in it or deleted from it.
std::string stamp_of(const fs::path& directory);

/// The stamp of a directory in which a command may still be writing.
std::string stamp_of_unfinished(const fs::path& directory);

/// The files that lie, by hard links, in exactly these trees.
struct SharedFiles {
    std::vector<std::size_t> trees;  ///< their indices
    std::int64_t bytes = 0;
};

/// Counts each file of the trees once. An admin's call remembers what it found in the site's
/// sizes/, so a tree is walked only once, and an unchanged site costs one small read.
std::vector<SharedFiles> measure_trees(const SiteLayout& site, const std::vector<Tree>& trees);

}  // namespace tfhpc
