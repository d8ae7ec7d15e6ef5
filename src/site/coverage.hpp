#pragma once

#include "site/conda_table.hpp"
#include "site/reach.hpp"
#include "site/recipe.hpp"
#include "site/site.hpp"

// What a site has for one node, and what it lacks.
namespace tfhpc {

/// The modules of the published builds that nothing keeps from running on a node.
Strings builds_on(const Catalog& catalog, const Node& node);

/// Finds the commands that make the builds which nodes lack. Each makes the very version that is
/// missing, and is one that tfhpc is not known to refuse.
class MissingBuilds {
public:
    MissingBuilds(const Site& site, const Catalog& catalog)
        : site_(site), versions_(split_by_version(catalog)) {}

    /// The arguments that give a node a build of a version that it cannot run, if there is a way.
    std::optional<Strings> arguments_for(const std::string& version_module, const Node& node);

    /// The commands for each version that does not run on the node, or that its recipe could
    /// compile for the node better. Versions with an end date are left as they are.
    Strings commands_for(const Node& node);

private:
    std::optional<Recipe> best_recipe(const std::string& name, const Node& node);

    const Site& site_;
    std::map<std::string, Catalog> versions_;
    /// By name and target. Empty if the recipe cannot be built for that target.
    std::map<std::pair<std::string, std::string>, std::optional<Recipe>> recipes_;
    std::optional<Strings> recipe_names_;
    std::optional<CondaTable> conda_;
};

}  // namespace tfhpc
