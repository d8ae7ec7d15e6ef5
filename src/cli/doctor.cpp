#include <sys/stat.h>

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

int doctor(const Context& context, const DoctorOptions& options) {
    const auto root = context.layout().root;
    ::umask(022);
    const auto open = [&] { return context.site(); };
    const auto diagnoses = examine_site(context.layout(), open, !options.no_jobs);
    const auto problems =
        static_cast<std::size_t>(std::ranges::count_if(diagnoses, &Diagnosis::is_problem));
    auto list = Json::array();
    std::vector<Strings> rows;
    for (const auto& [id, what, command, is_problem, module, nodes] : diagnoses) {
        list.push_back({{"id", id},
                        {"severity", is_problem ? "problem" : "note"},
                        {"module", module.empty() ? Json() : Json(module)},
                        {"nodes", nodes},
                        {"cause", what},
                        {"command", command}});
        rows.push_back({is_problem ? "Problem" : "Note", one_line(what)});
        rows.push_back({"", "$ " + command});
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
