#include "cli/builds_report.hpp"
#include "cli/command.hpp"
#include "pipeline/compile.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct BuildArguments : BuildRequest {
    bool dry_run = false;
    FollowOptions follow;
};

int build(const Site& site, const BuildArguments& arguments) {
    const auto outcome = compile_recipe(site, arguments, arguments.dry_run);
    report_unchanged(outcome.attempts);
    for (const auto& error : outcome.errors) report_error(error);
    if (outcome.can_force)
        report_progress("--force overrides a refusal, and the build's record then says so.");
    if (arguments.dry_run) {
        print_text(arguments.follow.json ? json_text({{"scripts", outcome.scripts}})
                                         : join(outcome.scripts, "\n"));
    }
    const int status =
        arguments.dry_run ? exit_yes : follow_and_report(site, outcome.attempts, arguments.follow);
    return status == exit_yes && !outcome.errors.empty() ? exit_no : status;
}

}  // namespace

Command build_command() {
    auto arguments = std::make_shared<BuildArguments>();
    const std::vector<Option> list{
        {"RECIPE", &arguments->recipe, "A recipe's name, or its file", "", Completion::recipes},
        {"--group", &arguments->groups, "Only this group; may be repeated", "G",
         Completion::groups},
        {"--target", &arguments->targets, "As in avx or avx2-sm70, surveyed or not", "NAME",
         Completion::targets},
        {"--dry-run", &arguments->dry_run, "Print the jobs' scripts and do nothing"},
        {"--rehearse", &arguments->options.rehearse,
         "Do all but the long compile, and publish nothing"},
        {"--force", &arguments->options.force, "Build what would be refused"},
        {"--unproved", &arguments->options.publishing.unproved,
         "Publish even what no node can prove"},
        {"--hidden", &arguments->options.publishing.hidden,
         "Let it load only by its full name, until `promote`"},
        {"--no-wait", &arguments->follow.no_wait, "Return once the jobs are queued"},
        {"--json", &arguments->follow.json, "Print JSON"},
    };
    return {.name = "build",
            .summary = "Compile, check, prove and publish a wheel for each group",
            .example = "tfhpc build example-op\ntfhpc build tensorflow-1.12 --dry-run --target avx",
            .options = list,
            .run =
                [arguments](const Context& context) {
                    return build(arguments->dry_run ? context.site() : context.site_to_write(),
                                 *arguments);
                },
            .changes_site = true};
}

}  // namespace tfhpc
