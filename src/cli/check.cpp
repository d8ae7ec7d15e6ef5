#include "inspect/check.hpp"
#include "cli/audit_report.hpp"
#include "cli/command.hpp"
#include "model/fit.hpp"
#include "model/json.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

struct CheckOptions : CheckRequest {
    bool json = false;
};

Json check_json(const Site& site, const Audit& audit, const std::vector<Node>& nodes) {
    const auto* level = audit.needs.arch.empty() ? nullptr : site.isa().lowest_for(audit.needs);
    Json needs{{"isa", level != nullptr ? Json(level->name) : Json()}};
    needs.update(Json(audit.needs));
    needs["evidence"] = audit.required;
    needs["dispatched"] = audit.dispatched;
    needs["notes"] = audit.notes;
    auto verdicts = Json::array();
    for (const auto& node : nodes) {
        const auto found = fit(audit.needs, node);
        verdicts.push_back({{"node", node.name},
                            {"verdict", found.verdict()},
                            {"needs_jit", found.needs_jit()},
                            {"reasons", found.reasons()},
                            {"remedies", found.remedies()}});
    }
    return {{"requires", needs}, {"nodes", verdicts}};
}

std::string verdict_table(const Site& site, const Audit& audit, const std::vector<Node>& nodes) {
    std::vector<Strings> rows{{"GROUP", "NODES", "VERDICT", "REASON", "REMEDY"}};
    auto grouping = group_nodes(nodes, site.policy);
    auto& rest = grouping.groups.emplace_back();
    rest.target.level.name = "none";
    rest.nodes = grouping.ungrouped;
    for (const auto& group : grouping.groups) {
        std::map<Strings, Strings> alike;
        for (const auto& node : group.nodes) {
            const auto found = fit(audit.needs, node);
            alike[{found.verdict(), join(found.reasons(), "; "), join(found.remedies(), "; ")}]
                .push_back(node.name);
        }
        for (const auto& [answer, names] : alike) {
            rows.push_back(
                {group.name(), compress_hostlist(names), answer[0], answer[1], answer[2]});
        }
    }
    return format_table(rows);
}

int check(const Context& context, const CheckOptions& options) try {
    const auto& site = context.site();
    const auto result = check_path(site, options);
    const auto& [audit, nodes] = result;
    print_text(options.json
                   ? json_text(check_json(site, audit, nodes))
                   : audit_report(site.isa(), audit) + '\n' + verdict_table(site, audit, nodes));
    return result.runs_everywhere() ? exit_yes : exit_no;
} catch (const std::exception& error) {
    // Any other error would get the exit status of "does not run", which nothing has shown.
    const auto ours = in_our_words(error);
    throw InputError(ours.what(), ours.hint(), ours.file());
}

}  // namespace

Command check_command() {
    auto options = std::make_shared<CheckOptions>();
    const std::vector<Option> list{
        {"PATH", &options->path, "What to read; it is never executed"},
        {"--base", &options->base, "Together with the environment that it will run in", "DIR"},
        {"--module", &options->module, "Together with this module, as for an op", "M",
         Completion::modules},
        {"--node", &options->nodes, "Only this node; may be repeated", "N", Completion::nodes},
        {"--group", &options->groups, "Only this group; may be repeated", "G", Completion::groups},
        {"--json", &options->json, "Print JSON"},
    };
    return {.name = "check",
            .summary = "Tell what a wheel, directory or ELF file needs, and where it runs",
            .example = "tfhpc check ~/venvs/tensorflow",
            .options = list,
            .run = [options](const Context& context) { return check(context, *options); }};
}

}  // namespace tfhpc
