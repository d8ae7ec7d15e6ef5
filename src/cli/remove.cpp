#include "cli/command.hpp"
#include "pipeline/removal.hpp"
#include "pipeline/retirement.hpp"
#include "scheduler/queued_jobs.hpp"
#include "site/reach.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

struct RemoveOptions {
    std::string module;
    std::optional<std::string> on;
    bool dry_run = false;
    bool json = false;

    [[nodiscard]] bool is_later() const { return on > today(); }
};

struct TouchedJobs {
    std::vector<QueuedJob> naming{};
    std::size_t unread = 0;  ///< Slurm shows a script only to its owner and to operators
};

/// Nothing without Slurm, or if it does not answer.
std::optional<TouchedJobs> jobs_touched_by(const Site& site, const Removal& removal) {
    if (removal.served.empty()) return TouchedJobs{};
    if (!site.uses_slurm()) return std::nullopt;
    const auto names = names_that_reach(site.catalog(), removal.served);
    try {
        TouchedJobs touched;
        for (const auto& job : queued_jobs(site.environment)) {
            if (job.loads_one_of(names)) touched.naming.push_back(job);
            if (!job.modules) ++touched.unread;
        }
        return touched;
    } catch (const Error& error) {
        report_warning(error.what());
        return std::nullopt;
    }
}

void check_end_date(const Catalog& catalog, const Removal& removal, const std::string& on) {
    if (!is_date(on))
        throw InputError("--on " + on + " is not a day", "Write it like " + today() + '.');
    // A playbook that set the date goes on being run after it.
    const bool is_set = catalog.end_of(removal.module) == on;
    if (on < today() && !removal.is_empty() && !is_set)
        throw InputError("--on " + on + " has passed", "Leave out --on to remove it now.");
    if (on > today() && removal.served.empty()) {
        throw InputError(removal.module + " is not served, so it can have no end date",
                         "Leave out --on to remove it now.");
    }
}

Json removal_json(const Removal& removal, const RemoveOptions& options,
                  const std::optional<TouchedJobs>& jobs) {
    auto builds = removal.served;
    append(builds, removal.unserved);
    Json json{{"module", removal.module},
              {"builds", mapped(builds, &BuildName::module)},
              {"on", options.on},
              {"names", removal.names},
              {"lost_nodes", removal.lost_nodes},
              {"moved_nodes", removal.moved_nodes},
              {"successor", removal.successor}};
    if (!options.dry_run) return json;
    json["jobs"] = jobs ? Json::array() : Json();
    json["unread_jobs"] = jobs ? Json(jobs->unread) : Json();
    for (const auto& job : jobs.value_or(TouchedJobs{}).naming)
        json["jobs"].push_back({{"id", job.id}, {"user", job.user}, {"state", job.state}});
    return json;
}

std::string jobs_in_words(const std::optional<TouchedJobs>& jobs) {
    constexpr std::size_t most_shown = 10;
    if (!jobs) return "not known without Slurm";
    Strings shown;
    for (const auto& job : jobs->naming) {
        if (shown.size() < most_shown)
            shown.push_back(job.id + " (" + job.user + ", " + job.state + ')');
    }
    if (jobs->naming.size() > most_shown)
        shown.push_back(std::to_string(jobs->naming.size() - most_shown) + " more");
    return (shown.empty() ? "no script names it" : in_words(shown) + ", which would keep it") +
           (jobs->unread == 0
                ? ""
                : "; the scripts of " + counted(jobs->unread, "job") + " could not be read");
}

void print_removal_plan(const Removal& removal, const RemoveOptions& options,
                        const std::optional<TouchedJobs>& jobs) {
    print_line("Would remove " + removal.module + (options.is_later() ? " on " + *options.on : ""));
    std::vector<Strings> rows;
    const auto add = [&](const char* label, const std::string& text) {
        if (!text.empty()) rows.push_back({label, text});
    };
    add("Builds", in_words(mapped(removal.served, &BuildName::module)));
    if (!options.is_later())
        add("Unserved attempts", in_words(mapped(removal.unserved, &BuildName::module)));
    add("Names that go", join(removal.names, ", "));
    add("Nodes left without it", short_hostlist(removal.lost_nodes));
    add("Nodes given another build", short_hostlist(removal.moved_nodes));
    if (!removal.served.empty()) add("Jobs", jobs_in_words(jobs));
    add("Users are told to load", removal.successor.value_or(""));
    print_text(indented(format_table(rows), 2));
}

void print_removal(const Site& site, const Removal& removal, const RemoveOptions& options) {
    if (options.is_later()) {
        print_line("Each load now says: " + site.catalog().notice_for(removal.module).value_or(""));
    } else if (removal.served.empty()) {
        print_line("Removed " + removal.module);
        return;
    } else {
        print_line("Removed " + removal.module +
                   ". Jobs that are running or queued keep its files, which stay until " +
                   format_date(std::time(nullptr) + site.config.build.grace_seconds));
    }
    print_line("To undo that: " + site.command(removal.undo));
}

void warn_of_emptied_series(const Site& site, const Removal& removal, bool is_done) {
    if (!removal.emptied) return;
    const auto& series = *removal.emptied;
    auto text = series.alias() + (is_done ? " has no version now" : " will have no version");
    if (series.is_default) text += ", nor the default, " + series.package;
    // The successor may be of another series, and then helps only the default.
    const auto catalog = site.catalog();
    const bool is_sibling =
        removal.successor && catalog.builds_of(*removal.successor)[0]->name.series() == series.name;
    if (is_sibling) {
        text += ". To move on: " + site.command({"promote", *removal.successor});
    } else if (removal.successor && series.is_default) {
        text += ". To move on: " + site.command({"promote", *removal.successor, "--default"});
    }
    report_warning(text);
}

int remove_or_plan(const Site& site, const RemoveOptions& options) {
    auto removal = plan_removal(site, options.module);
    if (options.on) check_end_date(site.catalog(), removal, *options.on);
    const auto jobs = options.dry_run ? jobs_touched_by(site, removal) : std::nullopt;
    if (!options.dry_run) removal = remove_module(site, options.module, options.on);
    if (options.json) {
        print_text(json_text(removal_json(removal, options, jobs)));
    } else if (removal.is_empty()) {
        print_line("Nothing to do: " + removal.module + " has been removed");
    } else if (options.dry_run) {
        print_removal_plan(removal, options, jobs);
    } else {
        print_removal(site, removal, options);
    }
    warn_of_emptied_series(site, removal, !options.dry_run && !options.is_later());
    return exit_yes;
}

}  // namespace

Command remove_command() {
    auto options = std::make_shared<RemoveOptions>();
    return {
        .name = "remove",
        .summary = "Take a version or a build away from new jobs, now or on a later day",
        .example = "tfhpc remove example-op/1.0-avx",
        .options = {{"MODULE", &options->module, "A version, or one build", "", Completion::builds},
                    {"--on", &options->on, "Tell its users at each load, and remove it on this day",
                     "YYYY-MM-DD"},
                    {"--dry-run", &options->dry_run,
                     "Only list the names, nodes and jobs that it would touch"},
                    {"--json", &options->json, "Print JSON"}},
        .run =
            [options](const Context& context) {
                return remove_or_plan(options->dry_run ? context.site() : context.site_to_write(),
                                      *options);
            },
        .changes_site = true};
}

}  // namespace tfhpc
