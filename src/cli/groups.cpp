#include "cli/command.hpp"
#include "scheduler/group_overview.hpp"
#include "scheduler/slurm_features.hpp"
#include "site/reach.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct GroupsOptions {
    bool slurm_features = false;
    bool json = false;
};

/// The overview, and what the site's builds and settings add to it.
struct GroupsReport : GroupOverview {
    Strings unserved{};  ///< no released version runs there
    Strings excluded{};  ///< groups.exclude
};

std::string glibc_cell(const Node& node) {
    return node.glibc ? node.glibc->text() : "unknown";
}

std::string driver_cell(const Node& node) {
    return node.capabilities().empty() ? "-" : node.gpu_driver.value_or("unknown");
}

std::map<std::string, Strings> nodes_by(const Group& group, std::string (*trait)(const Node&)) {
    std::map<std::string, Strings> names;
    for (const auto& node : group.nodes) names[trait(node)].push_back(node.name);
    return names;
}

/// A group has a row for each build, glibc and driver. The last two have a column if they differ.
std::string groups_table(const GroupOverview& report) {
    std::set<std::string> systems;
    std::set<std::string> drivers;
    for (const auto& group : report.grouping.groups) {
        for (const auto& node : group.nodes) {
            systems.insert(glibc_cell(node));
            if (!node.capabilities().empty()) drivers.insert(driver_cell(node));
        }
    }
    const auto shown = [&](const std::string& glibc, const std::string& driver,
                           const std::string& build) {
        Strings cells;
        if (systems.size() > 1) cells.push_back(glibc);
        if (drivers.size() > 1) cells.push_back(driver);
        if (report.has_targets) cells.push_back(build.empty() ? "none" : build);
        return cells;
    };
    std::vector<Strings> rows{{"GROUP", "COUNT", "NODES"}};
    append(rows[0], shown("GLIBC", "DRIVER", "BUILD"));
    for (const auto& group : report.grouping.groups) {
        std::map<std::string, std::string> build_of;
        for (const auto& [build, names] : report.builds.at(group.name())) {
            for (const auto& name : names) build_of[name] = build;
        }
        std::map<Strings, Strings> alike;
        for (const auto& node : group.nodes) {
            const auto cells = shown(glibc_cell(node), driver_cell(node), build_of[node.name]);
            alike[cells].push_back(node.name);
        }
        for (const auto& [cells, names] : alike) {
            rows.push_back({group.name(), std::to_string(names.size()), short_hostlist(names)});
            append(rows.back(), cells);
        }
    }
    return format_table(rows);
}

/// A column for each group, or a row for each cell where that would not fit a screen.
std::string partitions_table(const std::vector<Group>& groups) {
    constexpr std::size_t widest = 120;
    std::map<std::string, std::vector<Strings>, decltype(&natural_less)> cells(natural_less);
    for (std::size_t column = 0; column < groups.size(); ++column) {
        for (const auto& node : groups[column].nodes) {
            for (const auto& name : node.partitions) {
                cells.try_emplace(name, groups.size()).first->second[column].push_back(node.name);
            }
        }
    }
    if (cells.empty()) return "";
    std::vector<Strings> wide{{"PARTITION"}};
    std::vector<Strings> tall{{"PARTITION", "GROUP", "NODES"}};
    for (const auto& group : groups) wide[0].push_back(group.name());
    for (const auto& [name, columns] : cells) {
        auto& row = wide.emplace_back(Strings{name});
        for (std::size_t column = 0; column < groups.size(); ++column) {
            row.push_back(columns[column].empty() ? "-" : short_hostlist(columns[column]));
            if (!columns[column].empty()) tall.push_back({name, wide[0][column + 1], row.back()});
        }
    }
    const auto table = format_table(wide);
    for (const auto& line : split(table, '\n')) {
        if (line.size() > widest) return '\n' + format_table(tall);
    }
    return '\n' + table;
}

Strings all_but(const Strings& names, const Strings& others) {
    const std::set<std::string> dropped(others.begin(), others.end());
    return filtered(names, [&](const auto& name) { return !dropped.contains(name); });
}

Json groups_json(const GroupsReport& report) {
    Json json{{"groups", Json::array()},
              {"mixed_partitions", Json::array()},
              {"safe_builds", Json::object()}};
    for (const auto& group : report.grouping.groups) {
        auto served = report.builds.at(group.name());
        served.erase("");
        auto drivers = nodes_by(group, driver_cell);
        drivers.erase("-");
        json["groups"].push_back({{"name", group.name()},
                                  {"isa", group.target.level.name},
                                  {"capabilities", group.target.capabilities},
                                  {"nodes", names_of(group.nodes)},
                                  {"partitions", group.partitions},
                                  {"builds", served},
                                  {"glibc", nodes_by(group, glibc_cell)},
                                  {"drivers", drivers}});
    }
    for (const auto& mixed : report.grouping.mixed_partitions) {
        json["mixed_partitions"].push_back(mixed.name);
        json["safe_builds"][mixed.name] = mixed.safe_build;
    }
    json["ungrouped"] = names_of(report.grouping.ungrouped);
    auto without_build = report.without_build;
    append(without_build, all_but(report.unserved, report.without_build));
    json["without_build"] = without_build;
    json["excluded"] = report.excluded;
    json["not_surveyed"] = report.not_surveyed;
    json["unknown_to_slurm"] = report.unknown_to_slurm;
    json["inferred"] = report.inferred;
    json["warnings"] = report.warnings;
    return json;
}

std::string groups_text(const GroupsReport& report) {
    std::string notes;
    for (const auto& mixed : report.grouping.mixed_partitions) {
        notes += "Partition " + mixed.name + " mixes " + in_words(mixed.groups) + ". " +
                 (mixed.safe_build ? "The best build for all of it is " + *mixed.safe_build + ".\n"
                                   : "No one build runs on all of it.\n");
    }
    const auto note = [&](const std::string& what, const Strings& names,
                          const std::string& remark) {
        if (!names.empty()) notes += what + ": " + short_hostlist(names) + " (" + remark + ")\n";
    };
    note("No build", all_but(report.without_build, report.excluded),
         report.has_targets ? "none of groups.targets in site.toml runs there"
                            : "no level in isa-levels.toml fits");
    note("No build", all_but(all_but(report.unserved, report.without_build), report.excluded),
         "no released version runs there; `tfhpc status` says why");
    note("Excluded", report.excluded, "by groups.exclude in site.toml");
    note("Not surveyed", report.not_surveyed, "run `tfhpc survey --cluster`");
    note("Inferred", report.inferred,
         "from like nodes; `tfhpc survey --cluster` makes sure of those that are up");
    note("Not in Slurm", report.unknown_to_slurm, "`tfhpc survey --forget` drops a node");
    for (const auto& [warning, names] : report.warnings) note("Check", names, warning);
    return groups_table(report) + partitions_table(report.grouping.groups) +
           (notes.empty() ? "" : '\n' + notes);
}

/// An unreachable controller is an error here, since only it knows the nodes' other features.
void print_features(const Site& site, const std::vector<Node>& nodes, bool json) {
    Cluster cluster;
    if (site.uses_slurm()) {
        cluster = site.slurm().cluster();
    } else {
        report_warning("this site does not use Slurm, so the nodes' other features are not known");
        for (const auto& node : nodes) cluster.nodes.push_back({node.name, node.partitions, ""});
    }
    const auto lines = slurm_feature_lines(cluster, nodes, site.isa());
    if (!json) print_line("# Put each Features= on those nodes' own NodeName lines in slurm.conf.");
    print_text(json ? json_text({{"slurm_features", lines}}) : join(lines, "\n") + '\n');
}

int groups(const Site& site, const GroupsOptions& options) {
    auto nodes = site.nodes();
    if (nodes.empty()) {
        if (options.json) print_text(json_text(groups_json({})));
        throw Error("no node is surveyed in " + site.layout.root.string(),
                    "Run `tfhpc survey --cluster`, or `tfhpc survey` for this machine alone.");
    }
    if (options.slurm_features) {
        print_features(site, nodes, options.json);
        return exit_yes;
    }
    const auto names = names_of(nodes);
    auto unserved = nodes_without_a_build(site.catalog(), nodes);
    const GroupsReport report{
        GroupOverview::of(std::move(nodes), site.policy, site.cluster_if_reachable()),
        std::move(unserved), all_but(names, all_but(names, site.config.groups.exclude))};
    print_text(options.json ? json_text(groups_json(report)) : groups_text(report));
    return exit_yes;
}

}  // namespace

Command groups_command() {
    auto options = std::make_shared<GroupsOptions>();
    return {.name = "groups",
            .summary = "Show the build groups, and the partitions that mix them",
            .example = "tfhpc groups",
            .options = {{"--slurm-features", &options->slurm_features,
                         "Print slurm.conf lines that tag each node with its levels"},
                        {"--json", &options->json, "Print JSON"}},
            .run = [options](const Context& context) { return groups(context.site(), *options); }};
}

}  // namespace tfhpc
