#pragma once

#include "pipeline/record.hpp"
#include "site/site.hpp"

namespace tfhpc {

/// What a proof asks of the scheduler.
BuildJob proof_job(bool uses_gpu);

/// A proof job for each set of nodes.
std::vector<BuildJob> proof_jobs(const std::vector<Strings>& places, const Target& target);

/// How a build is to be published.
struct Publishing {
    bool unproved = false;     ///< even if no node can prove it
    bool hidden = false;       ///< for those who know its full name, until `promote`
    bool proves_anew = false;  ///< even if all is as it was at the last proof

    void apply_to(BuildRecord& plan) const {
        plan.publish_unproved = unproved;
        plan.entry.is_hidden = hidden;
        plan.proves_anew = proves_anew;
    }
};

struct Attempt {
    BuildRecord record;
    bool is_new = false;  ///< false if it was under way or up to date
};

/// Returns the attempt that will carry out a plan, and queues no job. In order of preference:
/// - An active attempt with the same inputs. One with other inputs is cancelled.
/// - An earlier attempt with the same files. It is proved again if its proof, its nodes or an
///   imported base have changed, and otherwise just published as the plan now describes it.
/// - A new attempt. `fill` adds its files before any other process can see it. If that fails, as
///   on a full disk, none of them stays.
Attempt open_attempt(const Site& site, BuildRecord plan, const fs::path& proof,
                     const std::function<void(BuildRecord&)>& fill);

}  // namespace tfhpc
