#pragma once

#include "apply/supply.hpp"

// What site.toml says of versions once they are made: stages, series, defaults and end dates.
namespace tfhpc {

/// Throws InputError if tables contradict each other.
void refuse_contradictions(const Supplies& supplies);

/// Moves the end dates that have come but are no longer declared, before any other change of the
/// index acts on them.
void put_off_ends(ApplyRun& run, const Supplies& supplies);

/// Brings back the table's removed builds.
void restore_builds(ApplyRun& run, Supply& supply);

/// Releases versions, and moves series and defaults. A version counts only once all its tables are
/// served in full. What `before` had no name for goes to its first table.
void move_names(ApplyRun& run, const Supplies& supplies, const Catalog& before);

void hide_versions(ApplyRun& run, const Supplies& supplies);

/// Removes what has ended, deletes the files that have had their grace, and lists or prunes what is
/// not declared.
void remove_what_goes(ApplyRun& run, const Supplies& supplies, const Catalog& before);

/// The served builds that no table stands for.
Builds undeclared_builds(const ApplyRun& run, const Supplies& supplies);

}  // namespace tfhpc
