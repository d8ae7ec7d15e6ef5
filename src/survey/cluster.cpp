#include "survey/cluster.hpp"

#include <fmt/format.h>

#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/units.hpp"
#include "survey/interpret.hpp"

namespace tfhpc {
namespace {

using SurveyedNodes = std::map<std::string, SurveyedNode>;

std::chrono::seconds timeout(const Site& site, const SurveyRequest& request) {
    const auto seconds =
        request.wait ? parse_seconds(*request.wait) : site.config.survey.wait_seconds;
    if (!seconds)
        throw InputError("--wait '" + *request.wait + "' cannot be read",
                         "Write it like 30s, 10m or 2h.");
    return std::chrono::seconds(*seconds);
}

/// The nodes that an earlier run has surveyed, and that need no job now.
SurveyedNodes already_seen(const Site& site, const std::vector<ClusterNode>& nodes,
                           const SurveyRequest& request) {
    SurveyedNodes seen;
    if (request.refresh || request.nodes || request.no_save) return seen;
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
                                                           const SurveyedNodes& seen) {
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

void infer(const Site& site, const ClusterNode& known, const Node& model, SurveyResults& results) {
    auto node = model;
    node.name = known.name;
    node.inferred_from = model.name;
    // A guess never replaces a survey.
    if (const auto own = site.node(known.name); own && !own->inferred_from) node = *own;
    results.nodes[known.name] = {node};
}

void infer_the_rest(const Site& site, const std::vector<ClusterNode>& nodes,
                    SurveyResults& results) {
    const auto& seen = results.nodes;
    const auto samples = one_of_each_kind(nodes, seen);
    for (const auto& known : nodes) {
        if (seen.contains(known.name) || results.missed.contains(known.name)) continue;
        const auto& sample = samples.at(known.kind)->name;
        if (seen.contains(sample)) {
            infer(site, known, seen.at(sample).node, results);
        } else {
            results.missed[known.name] = {"no node of its kind answered"};
        }
    }
}

/// Waking a node costs time, and in a cloud money. So one that is off is taken to be like the least
/// capable of the surveyed nodes that slurm.conf describes in the same way.
void infer_those_powered_off(const Site& site, const std::vector<ClusterNode>& nodes,
                             SurveyResults& results) {
    std::map<std::string, Node> models;
    for (const auto& known : nodes) {
        const auto seen = results.nodes.find(known.name);
        if (seen == results.nodes.end() || seen->second.node.inferred_from) continue;
        const auto& node = seen->second.node;
        auto& model = models.try_emplace(known.configured_kind, node).first->second;
        if (std::pair(node.features.size(), node.glibc) <
            std::pair(model.features.size(), model.glibc))
            model = node;
    }
    Strings inferred;
    std::map<std::string, std::string> to_wake;
    for (const auto& known : nodes) {
        if (!known.powered_off || !results.missed.contains(known.name)) continue;
        if (!models.contains(known.configured_kind)) {
            to_wake.emplace(known.configured_kind, known.name);
            continue;
        }
        infer(site, known, models.at(known.configured_kind), results);
        results.missed.erase(known.name);
        inferred.push_back(known.name);
    }
    if (!inferred.empty())
        report_progress("Powered off, and so inferred from like nodes: " +
                        compress_hostlist(inferred));
    if (to_wake.empty()) return;
    const auto names = mapped(to_wake, [](const auto& entry) { return entry.second; });
    report_progress("To wake one of each kind of powered-off node, run `" +
                    site.command({"survey", "--cluster", "--wait", "15m", "--nodes",
                                  compress_hostlist(names)}) +
                    "`. The next survey then infers the rest.");
}

/// Such a node may not even mount the site.
void pass_over_excluded(const Site& site, std::vector<ClusterNode>& nodes) {
    const auto is_excluded = [&](const ClusterNode& node) { return site.excludes(node.name); };
    const auto names = mapped(filtered(nodes, is_excluded), &ClusterNode::name);
    if (names.empty()) return;
    report_progress("Passing over " + compress_hostlist(names) + ", as groups.exclude says");
    std::erase_if(nodes, is_excluded);
}

}  // namespace

std::vector<ClusterNode> chosen_nodes(const Cluster& cluster, const SurveyRequest& request) {
    auto nodes = cluster.nodes;
    if (request.nodes) {
        const auto known = cluster.by_name();
        std::set<std::string> wanted;
        for (const auto& name : expand_hostlist(*request.nodes)) {
            wanted.insert(name);
            if (known.contains(name)) continue;
            throw InputError("Slurm has no node '" + name + "'",
                             "It has " + compress_hostlist(mapped(nodes, &ClusterNode::name)));
        }
        std::erase_if(nodes, [&](const auto& node) { return !wanted.contains(node.name); });
    }
    if (request.partition) {
        const auto& name = cluster.partition(*request.partition).name;
        std::erase_if(nodes, [&](const auto& node) { return !contains(node.partitions, name); });
    }
    if (nodes.empty()) throw InputError("no node matches --partition and --nodes");
    return nodes;
}

std::vector<ClusterNode> nodes_to_probe(const std::vector<ClusterNode>& nodes,
                                        const SurveyResults& seen, bool sample) {
    const auto samples = one_of_each_kind(nodes, seen.nodes);
    return filtered(nodes, [&](const ClusterNode& node) {
        return !seen.nodes.contains(node.name) &&
               (!sample || samples.at(node.kind)->name == node.name);
    });
}

SurveyResults survey_through_slurm(const Site& site, const SurveyRequest& request) {
    if (!site.uses_slurm()) {
        throw InputError("--cluster needs Slurm, and this site does not use it",
                         "Set SLURM_CONF, or scheduler = \"slurm\" in site.toml. Without "
                         "--cluster, this machine is surveyed.");
    }
    ProbeJobs survey;
    survey.timeout = timeout(site, request);
    auto& slurm = site.slurm();
    auto nodes = chosen_nodes(slurm.cluster(), request);
    if (!request.nodes) pass_over_excluded(site, nodes);
    SurveyResults results{already_seen(site, nodes, request)};
    auto& seen = results.nodes;
    survey.nodes = nodes_to_probe(nodes, results, request.sample);
    const auto earlier = seen.size();
    if (earlier > 0)
        report_progress("Keeping the survey of " + counted(earlier, "node") +
                        "; --refresh repeats it");
    if (!survey.nodes.empty())
        report_progress("Surveying " + counted(survey.nodes.size(), "node") + " through Slurm");

    const Interpreter interpret(site);
    SurveySaver saver(site);
    survey.prepare(site);
    if (request.partition) survey.partition = request.partition;
    survey.wakes_nodes = request.nodes.has_value();
    survey.arrived = [&](const ClusterNode& known, const Recording& recording) {
        auto node = interpret(recording);
        node.name = known.name;
        node.partitions = known.partitions;
        node.from_slurm = true;
        if (auto mismatch = gres_mismatch(known, node); !mismatch.empty())
            node.warnings.push_back(mismatch);
        auto sighting = compare_with_record(site, std::move(node));
        if (seen.contains(known.name)) sighting.changes = seen.at(known.name).changes;
        if (!request.no_save) saver.save(sighting);
        const auto& kept = (seen[known.name] = std::move(sighting)).node;
        report_progress(
            fmt::format("[{}/{}] {}", seen.size() - earlier, survey.nodes.size(), kept.name));
        return kept.gpu_status == GpuStatus::hidden && kept.has_unknown_gpus();
    };
    results.missed = run_probe_jobs(slurm, survey);
    if (request.sample) infer_the_rest(site, nodes, results);
    if (!survey.wakes_nodes) infer_those_powered_off(site, nodes, results);
    for (const auto& [name, surveyed] : seen) {
        if (surveyed.node.inferred_from && !request.no_save) saver.save(surveyed);
    }
    results.has_saved = !request.no_save && seen.size() > earlier;
    return results;
}

}  // namespace tfhpc
