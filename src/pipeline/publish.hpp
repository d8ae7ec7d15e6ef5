#pragma once

#include "site/site.hpp"

namespace tfhpc {

/// Throws Error if the names of this build's modules belong to another version.
void require_publishable(const Catalog& catalog, const PublishedBuild& build);

/// What to add to a build's name to tell it from another for the same target: glibc2.28, or
/// cuda12.9. Empty if they need the same of a node's system.
std::string system_that_differs(const Requirements& needs, const Requirements& other);

/// Copies into the catalog what the launcher needs from the site's TOML files, since it reads only
/// the index.
Catalog with_the_sites_settings(const Site& site, Catalog catalog);

/// Adds a build to the index in one rename, and then writes the modulefiles. Safe to repeat.
void publish(const Site& site, const PublishedBuild& build);

/// Changes the index under its lock, logs that, and writes the modulefiles to match. Also retires
/// the builds whose end date has come, and deletes those whose grace has passed.
void change_published(const Site& site, const std::function<void(Catalog&)>& change);

/// Tells the admin, unless site.toml has decided it, of each bare name that stays with the
/// cluster's own modules.
void report_defaults_left_alone(const Site& site);

/// Writes the modulefiles, the launcher and its hook anew. Returns the modules.
Strings rewrite_modules(const Site& site);

}  // namespace tfhpc
