#include "pipeline/prove_nodes.hpp"

#include "support/hostlist.hpp"
#include "support/system.hpp"
#include "survey/cluster.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

NodesToProve survey_here_again(const Site& site, const Strings& named, Kinds& kinds) {
    const auto name = this_node_name(site.environment);
    for (const auto& other : named) {
        if (other == name) continue;
        throw InputError("without Slurm, proofs run only on this machine, " + name,
                         "Run this on " + other + " itself.");
    }
    if (site.excludes(name)) {
        throw InputError("groups.exclude names this machine, " + name,
                         "Run this on a node that is to have builds.");
    }
    const auto earlier = site.node(name);
    const auto inventory = take_inventory(site);
    const auto& here = inventory.reachable.at(0);
    NodesToProve found{SchedulerKind::local};
    found.nodes.push_back(
        {name, here.partitions, kinds.of(here), kinds.of(earlier.value_or(here))});
    for (const auto& other : inventory.surveyed) {
        if (named.empty() && other.name != name)
            found.left_out["without Slurm, `tfhpc prove` must run there"].push_back(other.name);
    }
    return found;
}

Strings named_nodes(const Site& site, const std::string& hostlist) {
    auto named = expand_hostlist(hostlist);
    if (named.empty()) throw InputError("--nodes is empty", "Name a node.");
    for (const auto& name : named) {
        if (site.excludes(name)) {
            throw InputError("groups.exclude says that " + name + " is to have no builds",
                             "Leave it out, or take it off that list in site.toml.");
        }
    }
    return named;
}

/// `earlier` is the node's kind on record, if it has one.
NodeToProve as_found(const ClusterNode& node, const Node* earlier, const SurveyResults& results,
                     Kinds& kinds) {
    if (const auto fresh = results.nodes.find(node.name); fresh != results.nodes.end()) {
        const auto* kind = kinds.of(fresh->second.node);
        return {node.name, node.partitions, kind, earlier != nullptr ? earlier : kind};
    }
    const auto missed = results.missed.find(node.name);
    const bool is_silent = missed != results.missed.end();
    const std::string why = is_silent          ? missed->second.reason
                            : node.powered_off ? "powered off, so judged by its kind"
                                               : "inferred from a sample, so judged by its kind";
    if (earlier == nullptr) throw Error(node.name + " has never been surveyed: " + why);
    // Where even the survey's job was refused or failed, so would a proof's.
    const bool takes_jobs =
        node.available && is_silent && missed->second.cause == Miss::Cause::other;
    return {node.name, node.partitions, earlier, earlier, why, takes_jobs, is_silent};
}

}  // namespace

NodesToProve survey_again(const Site& site, const std::optional<std::string>& hostlist,
                          const std::optional<std::string>& wait, Kinds& kinds) {
    const auto named = hostlist ? named_nodes(site, *hostlist) : Strings{};
    if (!site.uses_slurm()) return survey_here_again(site, named, kinds);

    std::map<std::string, Node> records;
    for (auto& node : hostlist ? site.nodes() : take_inventory(site).surveyed)
        records[node.name] = node;
    SurveyRequest request{.nodes = hostlist, .wait = wait};
    auto known = chosen_nodes(site.slurm().cluster(), request);
    NodesToProve found{SchedulerKind::slurm};
    const auto why_new = "never surveyed; run `" + site.command({"survey", "--cluster"}) + '`';
    for (const auto& node : known) {
        if (!hostlist && !records.contains(node.name) && !node.partitions.empty() &&
            !site.excludes(node.name))
            found.left_out[why_new].push_back(node.name);
    }
    std::erase_if(known, [&](const ClusterNode& node) {
        return !hostlist && (!records.contains(node.name) || node.partitions.empty());
    });
    SurveyResults results;
    const auto survey = [&](const auto& is_wanted) {
        request.nodes = compress_hostlist(mapped(filtered(known, is_wanted), &ClusterNode::name));
        if (request.nodes->empty()) return;
        auto more = survey_through_slurm(site, request);
        results.nodes.merge(more.nodes);
        results.missed.merge(more.missed);
    };
    // Only a node that is named is woken. One that was inferred from a sample is left alone for as
    // long as it is like that sample.
    survey([&](const ClusterNode& node) {
        return hostlist || (!node.powered_off && !records.at(node.name).inferred_from);
    });
    survey([&](const ClusterNode& node) {
        if (hostlist || node.powered_off) return false;
        const auto& record = records.at(node.name);
        const auto sample = results.nodes.find(record.inferred_from.value_or(""));
        return sample != results.nodes.end() && kinds.of(sample->second.node) != kinds.of(record);
    });

    for (const auto& node : known) {
        const auto* earlier = records.contains(node.name) ? kinds.of(records[node.name]) : nullptr;
        found.nodes.push_back(as_found(node, earlier, results, kinds));
    }
    return found;
}

}  // namespace tfhpc
