#include "survey/results.hpp"

#include "model/node_changes.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "survey/collected.hpp"

namespace tfhpc {
namespace {

void state_partitions(const SurveyRequest& request, Node& node) {
    if (!request.partition) return;
    node.partitions.clear();
    node.from_slurm = false;
    for (const auto& name : split(*request.partition, ',')) {
        if (trim(name).empty()) throw InputError("--partition has an empty name");
        node.partitions.emplace_back(trim(name));
    }
}

Recording gather(const Site& site, const SurveyRequest& request) {
    auto recording =
        request.files.any()
            ? read_recording_files(request.files, site.isa(), request.name.value_or(""))
            : record_this_machine(site.environment, site.resources.helper(""));
    if (request.name) recording.node = *request.name;
    if (request.glibc) recording.glibc = Version::parse(*request.glibc);
    if (request.glibc && !recording.glibc)
        throw InputError("--glibc '" + *request.glibc + "' is not a version",
                         "Write it like 2.17.");
    if (request.record) {
        write_recording_files(recording, *request.record);
        report_progress("Recorded in " + *request.record);
    }
    return recording;
}

}  // namespace

fs::path SurveySaver::save(const SurveyedNode& surveyed) {
    const auto& name = surveyed.node.name;
    const auto before = read_start(site_.layout.nodes() / (name + ".json"), mebibyte);
    auto file = site_.save_node(surveyed.node);
    if (read_start(file, mebibyte) != before) nodes_by_changes_[surveyed.changes].insert(name);
    return file;
}

SurveySaver::~SurveySaver() {
    for (const auto& [changes, names] : nodes_by_changes_) {
        site_.log_change("surveyed " + compress_hostlist({names.begin(), names.end()}) +
                         (changes.empty() ? "" : ": " + join(changes, "; ")));
    }
}

SurveyedNode compare_with_record(const Site& site, Node node) {
    const auto before = node.name.empty() ? std::nullopt : site.node(node.name);
    keep_what_is_known(before, node);
    auto changes = before ? changes_between(*before, node, site.policy) : Strings{};
    return {std::move(node), std::move(changes)};
}

SurveyedNode survey_one_node(const Site& site, const SurveyRequest& request) {
    auto node = Interpreter(site)(gather(site, request));
    if (request.saves() && node.features.empty()) {
        throw InputError(
            "nothing tells the CPU features of " + node.name + ", so it would fit no group",
            "Add --cpuinfo or --cpuid, or leave out --name.");
    }
    state_partitions(request, node);
    return compare_with_record(site, std::move(node));
}

SurveyResults ingest_surveys(const Site& site, const Strings& files, const SurveyRequest& request) {
    const Interpreter interpret(site);
    Collected collected;
    for (const auto& file : files)
        collect_surveys(read_text_input(file, 256 * mebibyte), input_name(file), interpret,
                        collected);
    SurveyResults results{.faults = collected.faults,
                          .has_saved = !request.no_save && !collected.nodes.empty()};
    for (const auto& [host, last_line] : collected.silent) results.missed[host] = {last_line};
    for (auto& node : collected.nodes)
        results.nodes[node.name].node = node;  // the last survey of a node counts
    SurveySaver saver(site);
    for (auto& [name, surveyed] : results.nodes) {
        results.missed.erase(name);
        state_partitions(request, surveyed.node);
        surveyed = compare_with_record(site, surveyed.node);
        if (!request.no_save) saver.save(surveyed);
    }
    return results;
}

Strings forget_nodes(const Site& site, const std::string& hostlist) {
    auto names = expand_hostlist(hostlist);
    std::erase_if(names, [&](const std::string& name) { return !site.forget_node(name); });
    if (names.empty()) {
        throw InputError("'" + hostlist + "' is not surveyed in " + site.layout.root.string(),
                         did_you_mean(hostlist, names_of(site.nodes())));
    }
    site.log_change("forgot " + compress_hostlist(names));
    return names;
}

}  // namespace tfhpc
