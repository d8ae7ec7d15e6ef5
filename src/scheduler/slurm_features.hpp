#pragma once

#include "model/groups.hpp"
#include "scheduler/cluster.hpp"

namespace tfhpc {

/// Lines for slurm.conf that tag each surveyed node with every level that it runs. A node keeps
/// its other features, and loses the tag of a level that it does not run.
Strings slurm_feature_lines(const Cluster& cluster, const std::vector<Node>& surveyed,
                            const IsaTable& isa);

/// Features for `--constraint`, of which each `good` node has one: the tag of `level`, else a few
/// that no `bad` node has. None if the nodes are not so tagged.
Strings separating_features(std::vector<const ClusterNode*> good,
                            const std::vector<const ClusterNode*>& bad, const std::string& level);

}  // namespace tfhpc
