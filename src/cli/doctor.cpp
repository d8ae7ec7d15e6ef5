#include <sys/stat.h>

#include <algorithm>
#include <memory>

#include "cli/command.hpp"
#include "doctor/checks.hpp"
#include "support/console.hpp"
#include "support/json.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

struct DoctorOptions {
    bool no_jobs = false;
    bool json = false;
};

Ailments examine(const Site& site, const DoctorOptions& options) {
    if (!fs::exists(site.layout.root))
        return {{"no-site", site.layout.root.string() + " does not exist", "tfhpc init"}};
    std::optional<Catalog> index;
    try {
        index = site.catalog();
    } catch (const Error& error) {
        report_warning(std::string(error.what()) + ", so the builds are not checked");
    }
    const auto catalog = index.value_or(Catalog{});
    auto all = check_configuration(site, catalog);
    const bool has_templates = all.empty();
    for (const auto& part : {check_records(site, catalog), check_permissions(site, catalog),
                             check_cluster(site, !options.no_jobs),
                             has_templates ? check_modules(site, catalog) : Ailments{},
                             index ? check_builds(site, catalog) : Ailments{}})
        all.insert(all.end(), part.begin(), part.end());
    return all;
}

/// Makes each of tfhpc's own commands work on this site.
std::string on_site(std::string command, const Context& context) {
    constexpr std::string_view program = "tfhpc ";
    const auto option = "--site " + shell_word(context.layout().root.string()) + ' ';
    const auto later = command.find("&& tfhpc ");
    const auto at = command.starts_with(program) ? 0
                    : later == std::string::npos ? later
                                                 : later + 3;
    return context.site_flag && at != std::string::npos
               ? command.insert(at + program.size(), option)
               : command;
}

int doctor(const Context& context, const DoctorOptions& options) {
    const auto root = context.layout().root;
    ::umask(022);
    Ailments ailments;
    try {
        ailments = examine(context.site(), options);
    } catch (const InputError& error) {
        if (!fs::is_directory(root)) throw;
        ailments = {configuration_ailment(error)};
    }
    const auto notes = std::stable_partition(ailments.begin(), ailments.end(),
                                             [](const Ailment& one) { return one.is_problem; });
    const auto problems = static_cast<std::size_t>(notes - ailments.begin());
    auto list = Json::array();
    std::vector<Strings> rows;
    for (const auto& [id, what, command, is_problem] : ailments) {
        list.push_back({{"id", id},
                        {"severity", is_problem ? "problem" : "note"},
                        {"cause", what},
                        {"command", on_site(command, context)}});
        rows.push_back({is_problem ? "Problem" : "Note", one_line(what)});
        rows.push_back({"", "$ " + on_site(command, context)});
    }
    print_text(options.json
                   ? json_text({{"site", root.string()}, {"findings", list}})
                   : format_table(rows) + root.string() + " has " +
                         (problems == 0 ? "no problem" : counted(problems, "problem")) + ".\n");
    return problems == 0 ? exit_yes : exit_no;
}

}  // namespace

Command doctor_command() {
    auto options = std::make_shared<DoctorOptions>();
    return {.name = "doctor",
            .summary = "Check the site, and give the command that mends each finding",
            .example = "tfhpc doctor",
            .options = {{"--no-jobs", &options->no_jobs, "Do not send a short job to each node"},
                        {"--json", &options->json, "Print JSON"}},
            .run = [options](const Context& context) { return doctor(context, *options); }};
}

}  // namespace tfhpc
