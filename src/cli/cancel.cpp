#include "cli/builds_report.hpp"
#include "cli/command.hpp"
#include "pipeline/step.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct CancelOptions {
    std::string module;
    bool json = false;
};

int cancel(const Site& site, const CancelOptions& options) {
    const auto before = find_build(site, options.module);
    const auto build = cancel_build(site, before.directory);
    if (build.state != BuildState::cancelled)
        throw Error(build.module() + " has already ended, as " + name_of(build.state));
    if (before.is_active()) site.log_change("cancelled " + build.module());
    print_text(options.json ? json_text(build_json(build)) : "Cancelled " + build.module() + '\n');
    return exit_yes;
}

}  // namespace

Command cancel_command() {
    auto options = std::make_shared<CancelOptions>();
    return {
        .name = "cancel",
        .summary = "End a build that is under way",
        .example = "tfhpc cancel example-op/1.0-avx",
        .options = {{"BUILD", &options->module, "The build's module name", "", Completion::builds},
                    {"--json", &options->json, "Print JSON"}},
        .run =
            [options](const Context& context) { return cancel(context.site_to_write(), *options); },
        .changes_site = true};
}

}  // namespace tfhpc
