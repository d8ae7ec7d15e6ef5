#pragma once

#include "site/site.hpp"

// A bundle holds the listings and the byte code of one directory of Python packages, so that an
// import asks the file system for little. docs/imports.md has the rest.

namespace tfhpc {

/// Makes the bundles of these builds, where they are missing or a file has changed. That may take a
/// minute, so call it without the index's lock. A failure is only a warning.
void update_bundles(const Site& site, const Builds& builds);

/// Deletes the bundles that no published or retired build uses. Call it under the index's lock.
void delete_unused_bundles(const Site& site, const Catalog& catalog);

}  // namespace tfhpc
