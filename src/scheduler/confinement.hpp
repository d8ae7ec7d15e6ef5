#pragma once

#include <optional>
#include <string>

#include "model/catalog.hpp"
#include "scheduler/cluster.hpp"
#include "scheduler/job_shape.hpp"

namespace tfhpc {

/// Machine code that a job runs beside its modules, or in their place.
struct OwnCode {
    std::string title;
    Requirements needs{};
};

struct JobSpec {
    std::string module;  ///< empty if it loads none of the site's builds
    JobShape shape{};
    Strings partitions{};  ///< if the user named any, only these are used
    /// The site's default; another is used if it does not fit.
    std::optional<std::string> preferred{};
    Strings more_modules{};  ///< which must run there too
    std::optional<OwnCode> own_code{};
    bool may_use_features = true;
    /// The job's own script may name any partition, so the unfit nodes of all are kept off.
    bool may_change_partition = false;
    Strings barred{};  ///< the nodes that the site keeps its modules off, whatever runs there

    /// What must run, for messages.
    [[nodiscard]] std::string title() const;
};

/// What keeps a user's job on the nodes where its module runs.
struct Confinement {
    Strings partitions;
    Strings features;  ///< for --constraint: any one of these
    Strings excluded;  ///< the unfit nodes that the partitions and features still let in
    Strings allowed;
    /// Where else it fits, best first, if the user named no partition.
    Strings other_partitions;
    Strings notes;  ///< what the user should know
};

/// `cluster` is what the controller says. Without it, the survey's records are used. Throws
/// InputError if the job could start nowhere.
Confinement confine_job(const Catalog& catalog, const JobSpec& spec,
                        const std::vector<Node>& surveyed, const std::optional<Cluster>& cluster);

}  // namespace tfhpc
