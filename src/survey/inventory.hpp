#pragma once

#include "site/site.hpp"

// The nodes that a command works for.
namespace tfhpc {

Node survey_this_machine(const Site& site);

/// The surveyed nodes, but for those that groups.exclude names.
std::vector<Node> nodes_to_serve(const Site& site);

/// `nodes_to_serve`, or this machine if none is surveyed.
std::vector<Node> nodes_without_saving(const Site& site);

/// The nodes to build and prove on. Without Slurm, that is this machine, whose record is brought up
/// to date. With Slurm, throws InputError if none of its nodes is surveyed.
Inventory take_inventory(const Site& site);

}  // namespace tfhpc
