#include "apply/apply.hpp"

#include "cli/builds_report.hpp"
#include "cli/command.hpp"
#include "support/console.hpp"
#include "support/interrupt.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct ApplyArguments : ApplyOptions {
    bool adopts = false;
    bool json = false;
};

Json outcome_json(const ApplyOutcome& outcome, const ApplyOptions& options) {
    const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    auto changes = Json::array();
    for (const auto& [action, module, detail] : outcome.changes)
        changes.push_back({{"action", action}, {"module", or_null(module)}, {"detail", detail}});
    auto failed = Json::array();
    for (const auto& [module, error, attempt] : outcome.failures) {
        failed.push_back({{"module", or_null(module)},
                          {"cause", error.what()},
                          {"remedy", or_null(error.hint())}});
    }
    return {{"changed", !options.is_dry_run && !changes.empty()},
            {"changes", changes},
            {"failed", failed},
            {"under_way", mapped(outcome.under_way, &BuildRecord::module)},
            {"undeclared", outcome.undeclared}};
}

void print_changes(const std::vector<Change>& changes) {
    std::vector<Strings> rows{{"ACTION", "MODULE", "DETAIL"}};
    for (const auto& [action, module, detail] : changes)
        rows.push_back({action, module.empty() ? "-" : module, detail});
    if (!changes.empty()) print_text(format_table(rows));
}

void print_outcome(const Site& site, const ApplyOutcome& outcome, const ApplyOptions& options) {
    print_changes(outcome.changes);
    const bool is_settled = outcome.failures.empty() && outcome.under_way.empty();
    if (outcome.changes.empty() && is_settled) {
        print_line(outcome.tables == 0
                       ? "Nothing to change: site.toml has no [[serve]] table."
                       : "Nothing to change: the site serves what site.toml declares.");
    }
    if (!outcome.under_way.empty()) {
        print_line("Under way: " + in_words(mapped(outcome.under_way, &BuildRecord::module)) +
                   ". Run `" + site.command({"apply"}) + "` again to finish.");
    }
    if (!outcome.undeclared.empty()) {
        print_line("Served but not declared: " + in_words(outcome.undeclared) + ". " +
                   (options.prunes ? "--prune waits until all that is declared is served."
                                   : "--adopt declares that, and --prune removes it."));
    }
    if (options.is_dry_run && !outcome.changes.empty())
        print_line("This is a dry run, so nothing was changed.");
}

int report_failures(const Site& site, const ApplyOutcome& outcome) {
    for (const auto& [module, error, attempt] : outcome.failures) {
        if (attempt) report_failure(site, *attempt);
        if (!attempt) report_error(error);
    }
    if (InterruptGuard::received() != 0) return 128 + InterruptGuard::received();
    return outcome.failures.empty() ? exit_yes : exit_no;
}

int adopt_site(const Site& site, const ApplyArguments& arguments) {
    const auto [tables, outcome] = adopt_what_is_served(site, arguments.is_dry_run);
    if (arguments.json) {
        auto json = outcome_json(outcome, arguments);
        json["tables"] = tables;
        print_text(json_text(json));
    } else if (tables.empty()) {
        print_line("Nothing to change: site.toml declares all that is served.");
    } else if (arguments.is_dry_run) {
        print_text(tables.substr(1));
    } else {
        print_changes(outcome.changes);
    }
    return report_failures(site, outcome);
}

int apply_to_site(const Context& context, const ApplyArguments& arguments) {
    if (arguments.adopts && (arguments.prunes || arguments.updates)) {
        throw InputError("--adopt cannot go with --prune or --update",
                         "It only writes down what is served. Run them one after the other.");
    }
    const auto layout = context.layout();
    if (!fs::exists(layout.config_file()) &&
        !(arguments.adopts && fs::exists(layout.index_file()))) {
        throw InputError("there is no " + layout.config_file().string(),
                         "Check --site or TFHPC_SITE. `tfhpc init` writes one, and `tfhpc apply "
                         "--adopt` declares what a site serves already.");
    }
    const auto site = arguments.is_dry_run ? context.site() : context.site_to_write();
    if (arguments.adopts) return adopt_site(site, arguments);
    const auto outcome = apply_declaration(site, arguments);
    if (arguments.json) print_text(json_text(outcome_json(outcome, arguments)));
    if (!arguments.json) print_outcome(site, outcome, arguments);
    return report_failures(site, outcome);
}

}  // namespace

Command apply_command() {
    auto arguments = std::make_shared<ApplyArguments>();
    const std::vector<Option> list{
        {"--dry-run", &arguments->is_dry_run, "Show the plan, and change nothing"},
        {"--prune", &arguments->prunes, "Also remove what is served but not declared"},
        {"--update", &arguments->updates, "Ask the channel again, in place of site.lock"},
        {"--adopt", &arguments->adopts, "Only declare and lock what is served already"},
        {"--no-wait", &arguments->no_wait, "Return once the jobs are queued"},
        {"--json", &arguments->json, "Print JSON"},
    };
    return {
        .name = "apply",
        .summary = "Make the site serve what the [[serve]] tables of site.toml declare",
        .example = "tfhpc apply --adopt\ntfhpc apply --dry-run\ntfhpc apply",
        .options = list,
        .run = [arguments](const Context& context) { return apply_to_site(context, *arguments); },
        .changes_site = true};
}

}  // namespace tfhpc
