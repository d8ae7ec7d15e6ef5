#pragma once

#include <sys/types.h>

#include "model/site_layout.hpp"
#include "support/files.hpp"

// All may read a site, and only its owner may change it.
namespace tfhpc {

/// Gives that mode to all in a tree that has just been made.
void share_tree(const fs::path& top);

/// Gives it to what the admin has made in the site by hand, where that has just the mode that
/// `umask` gives. What was given another on purpose keeps it, and so does a file with a password.
void undo_umask(const SiteLayout& site, mode_t umask);

}  // namespace tfhpc
