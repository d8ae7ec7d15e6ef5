#include <cerrno>
#include <cstring>

#include "cli/audit_report.hpp"
#include "cli/builds_report.hpp"
#include "cli/command.hpp"
#include "pipeline/from_import.hpp"
#include "support/console.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

struct ImportOptions : ImportRequest {
    FollowOptions follow;
};

bool is_for_want_of_room(const std::exception& error) {
    return has_substring(error.what(), std::strerror(ENOSPC)) ||
           has_substring(error.what(), std::strerror(EDQUOT));
}

int import_build(const Site& site, const ImportOptions& options) {
    const auto findings = examine_import(site, options);
    if (!options.follow.json) print_line(audit_report(site.isa(), findings.audit));

    // Whoever imports an environment again has some reason to doubt it, and only a proof can tell.
    auto publishing = options.publishing;
    publishing.proves_anew = !findings.wheel;
    const auto attempt = start_import(site, take_inventory(site), findings, publishing);
    report_unchanged({attempt});
    try {
        return follow_and_report(site, {attempt}, options.follow);
    } catch (const std::exception& error) {
        if (attempt.is_new && is_for_want_of_room(error)) discard_import(site, attempt.record);
        throw;
    }
}

}  // namespace

Command import_command() {
    auto options = std::make_shared<ImportOptions>();

    const std::vector<Option> list{
        {"PATH", &options->path, "A wheel, which is copied, or an environment, which is not"},
        {"--base", &options->base, "For a wheel: an environment with its dependencies", "DIR"},
        {"--base-module", &options->base_modules,
         "A module of the site that it needs; may be repeated", "M"},
        {"--package", &options->package, "The package to publish (default: tensorflow)", "NAME"},
        {"--suffix", &options->suffix, "Tells variants of a version apart, as in py27", "WORD"},
        {"--isa", &options->level, "The level that it needs, if its code does not say", "LEVEL",
         Completion::levels},
        {"--proof", &options->proof, "A Python script that runs its code", "FILE"},
        {"--unproved", &options->publishing.unproved, "Publish even if it cannot be proved"},
        {"--hidden", &options->publishing.hidden,
         "Let it load only by its full name, until `promote`"},
        {"--no-wait", &options->follow.no_wait, "Return once the proof is queued"},
        {"--json", &options->follow.json, "Print JSON"},
    };
    return {
        .name = "import",
        .summary = "Check, prove and publish a wheel or an environment that was built elsewhere",
        .example = "tfhpc import /apps/conda/envs/tensorflow-1.10",
        .options = list,
        .run =
            [options](const Context& context) {
                return import_build(context.site_to_write(), *options);
            },
        .changes_site = true};
}

}  // namespace tfhpc
