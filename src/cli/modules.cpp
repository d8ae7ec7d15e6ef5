#include "cli/command.hpp"
#include "pipeline/publish.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

int write_modules(const Site& site, bool as_json) {
    const auto written = rewrite_modules(site);
    if (as_json) {
        print_text(
            json_text({{"modules", written}, {"directory", site.layout.modulefiles().string()}}));
    } else {
        for (const auto& module : written) print_line(module);
        report_progress("Written in " + site.layout.modulefiles().string());
    }
    report_defaults_left_alone(site);
    return exit_yes;
}

}  // namespace

Command modules_command() {
    auto as_json = std::make_shared<bool>();
    return {.name = "modules",
            .summary = "Write the modulefiles and the launcher's copy anew, and free what is due",
            .example = "tfhpc modules",
            .options = {{"--json", as_json.get(), "Print JSON"}},
            .run =
                [as_json](const Context& context) {
                    return write_modules(context.site_to_write(), *as_json);
                },
            .changes_site = true};
}

}  // namespace tfhpc
