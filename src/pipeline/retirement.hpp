#pragma once

#include "site/site.hpp"

// How builds leave the index, and when their files go.
namespace tfhpc {

/// Stops serving these builds. Jobs that Slurm already has keep them. `removed_as` is the name
/// under which `promote` brings them back together.
void retire_builds(const Site& site, Catalog& catalog, const Strings& builds,
                   const std::string& removed_as);

/// Retires the builds whose end date has come.
void retire_due_builds(const Site& site, Catalog& catalog);

/// All names that may give a job one of these builds, series and the bare name too.
Strings names_that_reach(const Catalog& catalog, const std::vector<BuildName>& builds);

/// Drops and returns the retired builds whose grace has passed, unless a job that was queued before
/// their removal still names them.
std::vector<PublishedBuild> take_expired_builds(const Site& site, Catalog& catalog);

/// Deletes the attempts and environments of builds that `catalog` no longer has.
void delete_expired_files(const Site& site, const Catalog& catalog,
                          const std::vector<PublishedBuild>& expired);

}  // namespace tfhpc
