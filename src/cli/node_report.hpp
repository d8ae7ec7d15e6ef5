#pragma once

#include "survey/results.hpp"

// How surveyed nodes are shown.
namespace tfhpc {

/// Prints all about one node, ending with its group, the builds that run on it, and how to get the
/// rest.
void print_node(const Site& site, const SurveyedNode& surveyed, bool json);

/// Prints a row for each set of like nodes, and then changes, warnings and the nodes that were
/// missed.
void print_nodes(const Site& site, const SurveyResults& results, bool json);

}  // namespace tfhpc
