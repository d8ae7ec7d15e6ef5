#pragma once

#include <vector>

#include "model/groups.hpp"
#include "site/recipe.hpp"
#include "site/site.hpp"

// What --group, --target and --node mean. Each function throws InputError for an unknown name.
namespace tfhpc {

/// The recipe for each of the named groups and targets. If none is named, for the site's targets,
/// or else for all groups. Targets that the recipe does not tell apart count once.
std::vector<Recipe> recipes_to_build(const Site& site, const std::string& recipe,
                                     const std::vector<Node>& nodes, const Strings& groups,
                                     const Strings& targets);

/// The named nodes and those of the named groups, or all if none is named.
std::vector<Node> nodes_named(const Site& site, const Strings& nodes, const Strings& groups);

}  // namespace tfhpc
