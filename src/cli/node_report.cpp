#include "cli/node_report.hpp"

#include <fmt/format.h>

#include "model/gpus.hpp"
#include "model/json.hpp"
#include "site/coverage.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

constexpr const char* unknown = "unknown";

std::string group_name(const Site& site, const Node& node) {
    const auto target = site.policy.group_of(node);
    return target ? target->name() : node.features.empty() ? unknown : "none";
}

std::string glibc_text(const Node& node) {
    return node.glibc ? node.glibc->text() : unknown;
}

std::string topology_text(const Node& node) {
    Strings parts;
    for (const auto& [count, noun] : {std::pair(node.sockets, "socket"),
                                      {node.cores, "core"},
                                      {node.threads, "thread"},
                                      {node.numa_nodes, "NUMA node"}}) {
        if (count) parts.push_back(counted(static_cast<std::size_t>(*count), noun));
    }
    if (node.memory_mib) {
        parts.push_back(fmt::format("{:.1f} GiB", static_cast<double>(*node.memory_mib) / 1024));
    }
    return parts.empty() ? unknown : join(parts, ", ");
}

std::string gpu_text(const Node& node) {
    auto text = node.gpus ? describe_gpus(*node.gpus) : unknown;
    if (node.gpu_driver) text += ", driver " + *node.gpu_driver;
    if (node.cuda_compat > Version()) text += " with cuda-compat " + node.cuda_compat->text();
    if (node.gpu_status == GpuStatus::hidden) text += "; hidden from this job, wholly or in part";
    if (node.gpu_status == GpuStatus::broken) text += "; the driver is broken";
    return text;
}

std::string nodes_table(const Site& site, const std::vector<SurveyedNode>& nodes) {
    std::vector<Strings> kinds;
    std::map<Strings, Strings> members;
    for (const auto& [node, changes] : nodes) {
        const Strings kind{group_name(site, node), glibc_text(node),
                           node.microarch.value_or(unknown),
                           node.gpus ? describe_gpus(*node.gpus) : unknown,
                           node.inferred_from ? "inferred from " + *node.inferred_from
                                              : node.cpu_model.value_or(unknown)};
        if (members[kind].empty()) kinds.push_back(kind);
        members[kind].push_back(node.name);
    }
    std::vector<Strings> rows{{"NODES", "GROUP", "GLIBC", "MICROARCH", "GPUS", "CPU"}};
    for (const auto& kind : kinds) {
        auto& row = rows.emplace_back(kind);
        row.insert(row.begin(), compress_hostlist(members[kind]));
    }
    return format_table(rows);
}

Json node_json(const Site& site, const Catalog& catalog, MissingBuilds& missing,
               const SurveyedNode& surveyed) {
    const auto& node = surveyed.node;
    const auto target = site.policy.group_of(node);
    Json json{{"node", nullptr},
              {"arch", nullptr},
              {"isa", target ? Json(target->level.name) : Json()},
              {"group", target ? Json(target->name()) : Json()}};
    json.update(Json(node));
    json["excluded"] = site.excludes(node.name);
    json["changes"] = surveyed.changes;
    json["builds"] = builds_on(catalog, node);
    json["to_build"] = missing.commands_for(node);
    return json;
}

std::string node_report(const Site& site, const Catalog& catalog, MissingBuilds& missing,
                        const SurveyedNode& surveyed) {
    const auto& node = surveyed.node;
    std::vector<Strings> rows;
    if (!node.name.empty()) rows.push_back({"Node", node.name});
    rows.push_back({"CPU", fmt::format("{} ({}, {})", node.cpu_model.value_or("unnamed"),
                                       node.arch.empty() ? unknown : node.arch,
                                       node.microarch.value_or("microarchitecture unknown"))});
    rows.push_back({"Topology", topology_text(node)});
    rows.push_back({"System", node.os.value_or(unknown) + ", glibc " + glibc_text(node)});
    rows.push_back({"GPUs", gpu_text(node)});
    for (const auto& change : surveyed.changes) rows.push_back({"Changed", change});
    for (const auto& warning : node.warnings) rows.push_back({"Warning", warning});
    rows.push_back({"Group", group_name(site, node)});
    if (node.features.empty()) return format_table(rows);
    const auto builds = builds_on(catalog, node);
    rows.push_back(
        {"Builds", builds.empty() ? "none that runs here is published" : join(builds, " ")});
    if (site.excludes(node.name)) rows.push_back({"Excluded", "by groups.exclude in site.toml"});
    for (const auto& command : missing.commands_for(node)) rows.push_back({"To build", command});
    return format_table(rows);
}

}  // namespace

void print_node(const Site& site, const SurveyedNode& surveyed, bool json) {
    const auto catalog = site.catalog();
    MissingBuilds missing(site, catalog);
    print_text(json ? json_text(node_json(site, catalog, missing, surveyed))
                    : node_report(site, catalog, missing, surveyed));
}

void print_nodes(const Site& site, const SurveyResults& results, bool json) {
    std::map<std::string, std::string> missed;
    for (const auto& [name, miss] : results.missed) missed[name] = miss.reason;
    std::vector<SurveyedNode> nodes;
    for (const auto& entry : results.nodes) nodes.push_back(entry.second);
    std::ranges::sort(nodes, [](const SurveyedNode& a, const SurveyedNode& b) {
        return natural_less(a.node.name, b.node.name);
    });
    if (json) {
        const auto catalog = site.catalog();
        auto list = Json::array();
        MissingBuilds missing(site, catalog);
        for (const auto& surveyed : nodes)
            list.push_back(node_json(site, catalog, missing, surveyed));
        print_text(json_text({{"nodes", list}, {"not_surveyed", missed}}));
        return;
    }
    if (!nodes.empty()) print_text(nodes_table(site, nodes));
    std::map<std::pair<std::string, std::string>, Strings> remarks;
    for (const auto& [node, changes] : nodes) {
        for (const auto& change : changes) remarks[{"Changed", change}].push_back(node.name);
        for (const auto& warning : node.warnings) remarks[{"Check", warning}].push_back(node.name);
    }
    for (const auto& [name, reason] : missed) remarks[{"Not surveyed", reason}].push_back(name);
    for (const auto& [remark, names] : remarks) {
        print_line(
            fmt::format("{}: {} ({})", remark.first, compress_hostlist(names), remark.second));
    }
}

}  // namespace tfhpc
