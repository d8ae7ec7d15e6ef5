#pragma once

#include "pipeline/attempt.hpp"
#include "support/json_fwd.hpp"

// How commands wait for builds and report on them.
namespace tfhpc {

struct FollowOptions {
    bool no_wait = false;
    bool json = false;
    std::function<Json(const std::vector<BuildRecord>&)> to_json{};  ///< replaces the default JSON
};

/// Names the builds that were up to date or under way already.
void report_unchanged(const std::vector<Attempt>& attempts);

/// Reports why a build has not succeeded, with the end of its failed job's log.
void report_failure(const Site& site, const BuildRecord& build);

/// Waits for the builds, unless told not to, and prints how they stand. Returns the exit status.
int follow_and_report(const Site& site, const std::vector<Attempt>& attempts,
                      const FollowOptions& options);

Json build_json(const BuildRecord& build);

/// Prints nothing if the list is empty.
void print_builds(const std::vector<BuildRecord>& builds);

}  // namespace tfhpc
