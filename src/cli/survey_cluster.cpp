#include "cli/survey_cluster.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cli/command.hpp"
#include "cli/node_report.hpp"
#include "site/schedulers.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/interrupt.hpp"
#include "support/units.hpp"
#include "survey/cluster_survey.hpp"
#include "survey/interpret.hpp"

namespace tfhpc {
namespace {

using Sightings = std::map<std::string, Sighting>;

std::vector<ClusterNode> chosen_nodes(const Cluster& cluster, const ClusterOptions& options) {
    auto nodes = cluster.nodes;
    if (options.nodes) {
        const auto known = cluster.by_name();
        std::set<std::string> wanted;
        for (const auto& name : expand_hostlist(*options.nodes)) {
            wanted.insert(name);
            if (known.contains(name)) continue;
            Strings names;
            for (const auto& node : nodes) names.push_back(node.name);
            throw InputError("Slurm has no node '" + name + "'",
                             "It has " + compress_hostlist(names));
        }
        std::erase_if(nodes, [&](const auto& node) { return !wanted.contains(node.name); });
    }
    if (options.partition) {
        const auto& name = cluster.partition(*options.partition).name;
        std::erase_if(nodes, [&](const auto& node) { return !contains(node.partitions, name); });
    }
    if (nodes.empty()) throw InputError("no node matches --partition and --nodes");
    return nodes;
}

std::chrono::seconds patience(const Site& site, const ClusterOptions& options) {
    const auto seconds =
        options.wait ? parse_seconds(*options.wait) : site.config.survey.patience_seconds;
    if (!seconds)
        throw InputError("--wait '" + *options.wait + "' cannot be read",
                         "Write it like 30s, 10m or 2h.");
    return std::chrono::seconds(*seconds);
}

/// The nodes that earlier runs surveyed themselves, and that this one need not.
Sightings already_seen(const Site& site, const std::vector<ClusterNode>& nodes,
                       const ClusterOptions& options) {
    Sightings seen;
    if (options.refresh || options.nodes || options.no_save) return seen;
    for (const auto& known : nodes) {
        auto node = site.node(known.name);
        // Only a survey of the machine itself tells its glibc.
        if (!node || node->inferred_from || !node->glibc) continue;
        node->partitions = known.partitions;
        seen[known.name] = {*node};
    }
    return seen;
}

/// For each kind of node, one that is surveyed or else the likeliest to answer.
std::map<std::string, const ClusterNode*> one_of_each_kind(const std::vector<ClusterNode>& nodes,
                                                           const Sightings& seen) {
    const auto merit = [&](const ClusterNode& node) {
        return std::tuple(seen.contains(node.name), node.available, node.idle);
    };
    std::map<std::string, const ClusterNode*> samples;
    for (const auto& node : nodes) {
        auto& best = samples[node.kind];
        if (best == nullptr || merit(*best) < merit(node)) best = &node;
    }
    return samples;
}

void infer_the_rest(const Site& site, const std::vector<ClusterNode>& nodes,
                    const ClusterOptions& options, Sightings& seen,
                    std::map<std::string, std::string>& missed) {
    const auto samples = one_of_each_kind(nodes, seen);
    for (const auto& known : nodes) {
        if (seen.contains(known.name) || missed.contains(known.name)) continue;
        const auto& sample = samples.at(known.kind)->name;
        if (!seen.contains(sample)) {
            missed[known.name] = "no node of its kind answered";
        } else if (const auto own = site.node(known.name); own && !own->inferred_from) {
            seen[known.name] = {*own};  // a guess never replaces a survey
        } else {
            auto& node = seen[known.name].node = seen.at(sample).node;
            node.name = known.name;
            node.inferred_from = sample;
            if (!options.no_save) site.save_node(node);
        }
    }
}

}  // namespace

int survey_through_slurm(const Site& site, const ClusterOptions& options) {
    Schedulers schedulers(site);
    if (schedulers.preferred() != "slurm") {
        throw InputError("--cluster needs Slurm, and this site does not use it",
                         "Set SLURM_CONF, or scheduler = \"slurm\" in site.toml. Without "
                         "--cluster, this machine is surveyed.");
    }
    ClusterSurvey survey;
    survey.patience = patience(site, options);
    auto& slurm = schedulers.get("slurm");
    const auto nodes = chosen_nodes(slurm.cluster(), options);
    auto seen = already_seen(site, nodes, options);
    const auto samples = one_of_each_kind(nodes, seen);
    std::copy_if(
        nodes.begin(), nodes.end(), std::back_inserter(survey.nodes), [&](const ClusterNode& node) {
            return !seen.contains(node.name) && (!options.sample || samples.at(node.kind) == &node);
        });
    const auto earlier = seen.size();
    if (earlier > 0)
        report_progress("Keeping the survey of " + counted(earlier, "node") +
                        "; --refresh repeats it");
    if (!survey.nodes.empty())
        report_progress("Surveying " + counted(survey.nodes.size(), "node") + " through Slurm");

    const TemporaryDirectory directory(site.layout.work());
    const Interpreter interpret(site);
    survey.prepare(site, directory.path());
    if (options.partition) survey.partition = options.partition;
    survey.wakes_nodes = options.nodes.has_value();
    survey.arrived = [&](const ClusterNode& known, const Recording& recording) {
        auto node = interpret(recording);
        node.name = known.name;
        node.partitions = known.partitions;
        node.from_slurm = true;
        if (auto mismatch = gres_mismatch(known, node); !mismatch.empty())
            node.warnings.push_back(mismatch);
        auto sighting = compare_with_record(site, std::move(node));
        if (seen.contains(known.name)) sighting.changes = seen.at(known.name).changes;
        const auto& kept = (seen[known.name] = std::move(sighting)).node;
        if (!options.no_save) site.save_node(kept);
        report_progress(
            fmt::format("[{}/{}] {}", seen.size() - earlier, survey.nodes.size(), kept.name));
        return kept.gpu_status == GpuStatus::hidden && kept.has_unknown_gpus();
    };
    auto missed = survey_cluster(slurm, survey);
    if (options.sample) infer_the_rest(site, nodes, options, seen, missed);

    std::vector<Sighting> sightings;
    for (auto& entry : seen) sightings.push_back(std::move(entry.second));
    print_nodes(site, std::move(sightings), missed, options.json);
    if (!options.no_save && seen.size() > earlier)
        report_progress("Saved in " + site.layout.nodes().string());
    if (InterruptGuard::received() != 0) return 128 + InterruptGuard::received();
    return missed.empty() ? exit_yes : exit_no;
}

}  // namespace tfhpc
