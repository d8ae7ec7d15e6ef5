#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/catalog.hpp"
#include "scheduler/cluster.hpp"
#include "scheduler/job_shape.hpp"

namespace tfhpc {

struct JobWish {
    std::string module;
    JobShape shape{};
    Strings partitions{};                    ///< named by the user: these or none
    std::optional<std::string> preferred{};  ///< the site's, which gives way to one that fits
};

/// What keeps a user's job on the nodes where its module runs.
struct Confinement {
    Strings partitions;
    Strings features;  ///< any one of these
    Strings excluded;  ///< what those two still let in
    Strings allowed;
    Strings notes;  ///< what the user should know
};

/// `cluster` is what the controller says, if it is in reach; else the survey serves alone.
/// Throws InputError if the job could start nowhere.
Confinement confine_job(const Catalog& catalog, const JobWish& wish,
                        const std::vector<Node>& surveyed, const std::optional<Cluster>& cluster);

}  // namespace tfhpc
