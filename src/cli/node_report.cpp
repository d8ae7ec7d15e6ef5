#include "cli/node_report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "model/choice.hpp"
#include "model/gpus.hpp"
#include "model/json.hpp"
#include "model/node_changes.hpp"
#include "site/packages.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

constexpr const char* unknown = "unknown";
constexpr const char* first_recipe = "tensorflow-1.12";  ///< for a site that has nothing yet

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
    if (node.gpu_status == GpuStatus::hidden) text += "; hidden from this job, wholly or in part";
    if (node.gpu_status == GpuStatus::broken) text += "; the driver is broken";
    return text;
}

bool can_use(const PublishedBuild& build, const Node& node) {
    return !fit(build, node).is_blocked();
}

Strings builds_on(const Catalog& catalog, const Node& node) {
    Strings builds;
    for (const auto& build : catalog.builds) {
        if (!node.features.empty() && can_use(build, node)) builds.push_back(build.name.module());
    }
    return builds;
}

/// Whether a version has the build that this node should get.
bool is_served(const std::vector<const PublishedBuild*>& builds, const Node& node,
               const Target& target) {
    const auto uses_gpus = [](const PublishedBuild* build) { return build->serves_gpus(); };
    const bool wants_gpus =
        !target.capabilities.empty() && std::any_of(builds.begin(), builds.end(), uses_gpus);
    return std::any_of(builds.begin(), builds.end(), [&](const PublishedBuild* build) {
        return split(build->name.target, '-')[0] == target.level.label() && can_use(*build, node) &&
               (uses_gpus(build) || !wants_gpus);
    });
}

/// A command for each published version that lacks this node's build.
Strings missing_builds(const Site& site, const Catalog& catalog, const Node& node) {
    auto target = site.policy.build_for(node);
    if (!target) target = site.policy.group_of(node);
    if (!target) return {};
    const auto recipes = site.resources.recipe_names();
    Strings commands;
    const auto add_command = [&](const Strings& words) {
        if (!contains(commands, shell_words(words))) commands.push_back(shell_words(words));
    };
    const auto add = [&](const std::string& recipe) {
        add_command({"tfhpc", "build", recipe, "--target", target->name()});
    };
    for (const auto& build : catalog.builds) {
        const auto version = build.name.version_module();
        const auto numbers = split(build.name.version, '.');
        const auto kin =
            build.name.package + '-' + numbers[0] + (numbers.size() > 1 ? '.' + numbers[1] : "");
        if (build.recipe && !is_served(catalog.builds_of(version), node, *target))
            add(*build.recipe);
        if (build.recipe || choose(catalog, version, node).build != nullptr) continue;
        if (build.origin == Origin::installed) {
            add_command(command_to_install(build));
        } else if (contains(recipes, kin)) {
            add(kin);
        }
    }
    if (commands.empty() && builds_on(catalog, node).empty()) add(first_recipe);
    return commands;
}

std::string nodes_table(const Site& site, const std::vector<Sighting>& sightings) {
    std::vector<Strings> kinds;
    std::map<Strings, Strings> members;
    for (const auto& [node, changes] : sightings) {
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

}  // namespace

Sighting compare_with_record(const Site& site, Node node) {
    const auto before = node.name.empty() ? std::nullopt : site.node(node.name);
    keep_what_is_known(before, node);
    auto changes = before ? changes_between(*before, node, site.policy) : Strings{};
    return {std::move(node), std::move(changes)};
}

Json node_json(const Site& site, const Catalog& catalog, const Sighting& sighting) {
    const auto& node = sighting.node;
    const auto target = site.policy.group_of(node);
    Json json{{"node", nullptr},
              {"arch", nullptr},
              {"isa", target ? Json(target->level.name) : Json()},
              {"group", target ? Json(target->name()) : Json()}};
    json.update(Json(node));
    json["changes"] = sighting.changes;
    json["builds"] = builds_on(catalog, node);
    json["to_build"] = missing_builds(site, catalog, node);
    return json;
}

std::string node_report(const Site& site, const Sighting& sighting) {
    const auto& node = sighting.node;
    const auto catalog = site.catalog();
    std::vector<Strings> rows;
    if (!node.name.empty()) rows.push_back({"Node", node.name});
    rows.push_back({"CPU", fmt::format("{} ({}, {})", node.cpu_model.value_or("unnamed"),
                                       node.arch.empty() ? unknown : node.arch,
                                       node.microarch.value_or("microarchitecture unknown"))});
    rows.push_back({"Topology", topology_text(node)});
    rows.push_back({"System", node.os.value_or(unknown) + ", glibc " + glibc_text(node)});
    rows.push_back({"GPUs", gpu_text(node)});
    for (const auto& change : sighting.changes) rows.push_back({"Changed", change});
    for (const auto& warning : node.warnings) rows.push_back({"Warning", warning});
    rows.push_back({"Group", group_name(site, node)});
    if (node.features.empty()) return format_table(rows);
    const auto builds = builds_on(catalog, node);
    rows.push_back(
        {"Builds", builds.empty() ? "none that runs here is published" : join(builds, " ")});
    for (const auto& command : missing_builds(site, catalog, node))
        rows.push_back({"To build", command});
    return format_table(rows);
}

void print_nodes(const Site& site, std::vector<Sighting> sightings,
                 const std::map<std::string, std::string>& missed, bool json) {
    std::sort(sightings.begin(), sightings.end(), [](const Sighting& a, const Sighting& b) {
        return natural_less(a.node.name, b.node.name);
    });
    if (json) {
        const auto catalog = site.catalog();
        auto list = Json::array();
        for (const auto& sighting : sightings) list.push_back(node_json(site, catalog, sighting));
        print_text(json_text({{"nodes", list}, {"not_surveyed", missed}}));
        return;
    }
    if (!sightings.empty()) print_text(nodes_table(site, sightings));
    std::map<std::pair<std::string, std::string>, Strings> remarks;
    for (const auto& [node, changes] : sightings) {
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
