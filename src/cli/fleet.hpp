#pragma once

#include "site/schedulers.hpp"

// How commands come by the nodes that they work for.
namespace tfhpc {

Node survey_this_machine(const Site& site);

/// The surveyed nodes, or this machine if there are none.
std::vector<Node> nodes_without_saving(const Site& site);

/// The surveyed nodes, and where jobs can go. Without Slurm this machine is surveyed if need be.
Fleet gather_fleet(const Site& site, Schedulers& schedulers);

/// What the controller says, if the site uses Slurm. A silent one is a warning, not an error.
std::optional<Cluster> cluster_if_reachable(const Site& site);

}  // namespace tfhpc
