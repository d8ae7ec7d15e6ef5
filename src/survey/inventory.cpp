#include "survey/inventory.hpp"

#include "model/node_changes.hpp"
#include "support/console.hpp"
#include "survey/interpret.hpp"
#include "survey/results.hpp"

namespace tfhpc {
namespace {

/// Throws InputError if that leaves none.
std::vector<Node> without_excluded(const Site& site, std::vector<Node> nodes) {
    if (std::erase_if(nodes, [&](const Node& node) { return site.excludes(node.name); }) > 0 &&
        nodes.empty()) {
        throw InputError("groups.exclude names every surveyed node, so there is none to serve",
                         "Survey the others, or take a node off that list.",
                         site.layout.config_file());
    }
    return nodes;
}

}  // namespace

Node survey_this_machine(const Site& site) {
    return Interpreter(site)(record_this_machine(site.environment, site.resources.helper("")));
}

std::vector<Node> nodes_to_serve(const Site& site) {
    return filtered(site.nodes(), [&](const Node& node) { return !site.excludes(node.name); });
}

std::vector<Node> nodes_without_saving(const Site& site) {
    auto nodes = without_excluded(site, site.nodes());
    if (nodes.empty()) nodes.push_back(survey_this_machine(site));
    return nodes;
}

Inventory take_inventory(const Site& site) {
    Inventory inventory{site.uses_slurm() ? SchedulerKind::slurm : SchedulerKind::local, {}, {}};
    if (site.uses_slurm()) {
        const auto all = site.nodes();
        inventory.surveyed = without_excluded(site, all);
        inventory.reachable = site.slurm().cluster().among(all);
        // Nodes that were only inferred from a sample are not used to build or prove.
        std::erase_if(inventory.reachable, [&](const Node& node) {
            return node.inferred_from ||
                   (site.excludes(node.name) && !contains(site.config.build.nodes, node.name));
        });
        if (inventory.reachable.empty()) {
            throw InputError("no node of this cluster is surveyed in " + site.layout.root.string(),
                             "Run `tfhpc survey --cluster` first. To work on this machine alone, "
                             "set scheduler = \"local\" in site.toml.");
        }
        return inventory;
    }
    if (!site.config.scheduler && !site.environment.get("SLURM_JOB_ID") &&
        std::ranges::any_of(site.nodes(), &Node::from_slurm)) {
        report_warning(
            "the nodes were surveyed through Slurm, which is not found now, so only this machine "
            "is used. Put Slurm's commands on PATH, or set SLURM_CONF");
    }
    auto here = survey_this_machine(site);
    const auto known = site.node(here.name);
    keep_what_is_known(known, here);
    const auto changes = known ? changes_between(*known, here, site.policy) : Strings{};
    if (!known || !changes.empty()) {
        report_progress("Surveyed this machine, in " +
                        SurveySaver(site).save({here, changes}).string());
    }
    inventory.surveyed = without_excluded(site, site.nodes());
    inventory.reachable = {here};
    return inventory;
}

}  // namespace tfhpc
