#pragma once

#include "apply/supply.hpp"

// What site.toml says of versions once they are made: stages, series, defaults and end dates.
namespace tfhpc {

/// Throws InputError if tables contradict each other.
void refuse_contradictions(const Supplies& supplies);

/// Removes the builds whose end date in the index has come, as any change of the index would. If
/// site.toml has since put a date off, its table then restores them.
void remove_due_builds(ApplyRun& run);

/// Brings back the table's removed builds.
void restore_builds(ApplyRun& run, Supply& supply);

/// Releases versions, and moves series and defaults. A version counts only once all its tables are
/// served in full. What `before` had no name for goes to its first table.
void move_names(ApplyRun& run, const Supplies& supplies, const Catalog& before);

void hide_versions(ApplyRun& run, const Supplies& supplies);

/// Removes what has ended, deletes the files that have had their grace, and lists or prunes what is
/// not declared.
void remove_what_goes(ApplyRun& run, const Supplies& supplies);

/// The served builds that no table stands for.
Builds undeclared_builds(const ApplyRun& run, const Supplies& supplies);

}  // namespace tfhpc
