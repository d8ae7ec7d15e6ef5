#pragma once

#include "pipeline/record.hpp"
#include "site/site.hpp"

// Who takes the steps of a build: the commands that wait or look, and the step jobs.
namespace tfhpc {

/// Takes the builds' steps until all have ended or a signal arrives, and reports their progress.
/// Without `waits`, takes only the first step of each.
void follow_builds(const Site& site, std::vector<BuildRecord>& builds, bool waits);

/// Whether no step job can take an active build to its end, so that it stands still until an admin
/// runs `tfhpc status` or waits for it.
bool needs_a_command(const Site& site, const BuildRecord& build);

/// The build as it stands now. A user who may write in the site also takes its next step.
BuildRecord refresh_build(const Site& site, const BuildRecord& build);

/// The latest attempt at each build, refreshed. A step that fails gives only a warning. The rounds
/// of `tfhpc prove` that nobody waits for take their steps too.
std::vector<BuildRecord> current_builds(const Site& site);

/// What a step job does. Returns the builds whose steps it took, that in `directory` first.
/// For the directory of a round of proofs, it takes that round's step alone.
std::vector<BuildRecord> run_step_job(const Site& site, const fs::path& directory);

}  // namespace tfhpc
