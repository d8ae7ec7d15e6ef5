#include "cli/builds_report.hpp"

#include "cli/command.hpp"
#include "cli/findings_report.hpp"
#include "model/json.hpp"
#include "pipeline/progress.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/retry.hpp"
#include "pipeline/waiting.hpp"
#include "support/console.hpp"
#include "support/interrupt.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

constexpr std::size_t log_lines_shown = 25;

}  // namespace

void report_failure(const Site& site, const BuildRecord& build) {
    if (build.failed_job) {
        const auto log = build.output(*build.failed_job, ".log");
        const auto end = last_lines(log, log_lines_shown);
        if (!end.empty()) {
            report_progress("\nThe end of " + log.string() + ":\n" + indented(end, 4) + '\n');
            const auto signatures = load_signatures(site.resources);
            const bool has_gpus = build.entry.serves_gpus() && build.has_failed_a_proof();
            const auto found = diagnose({log}, signatures, {{}, has_gpus, true});
            if (found.cause() != nullptr) report_progress(format_table(findings_rows(found)));
        }
    }
    const auto catalog = site.catalog();
    const auto* served = catalog.find(build.entry.name);
    const bool is_served = served != nullptr && served->has_the_files_of(build.entry);
    std::string outcome = is_served ? " was not proved again: " : " was not published: ";
    if (build.is_rehearsal()) outcome = " did not pass: ";
    report_error(Error(build.module() + outcome + build.detail, how_to_go_on(build)));
}

int follow_and_report(const Site& site, const std::vector<Attempt>& attempts,
                      const FollowOptions& options) {
    auto builds = mapped(attempts, &Attempt::record);
    follow_builds(site, builds, !options.no_wait);
    int status = exit_yes;
    bool published = false;
    for (const auto& build : builds) {
        published = published || build.state == BuildState::published;
        if (build.is_active() || build.has_succeeded()) continue;
        report_failure(site, build);
        status = exit_no;
    }
    if (options.json && options.to_json) {
        print_text(json_text(options.to_json(builds)));
    } else if (options.json) {
        print_text(json_text({{"builds", mapped(builds, build_json)}}));
    } else {
        print_builds(builds);
    }
    if (published) {
        report_progress("To use the modules: module use " +
                        shell_word(site.layout.modulefiles().string()));
        report_defaults_left_alone(site);
    }
    if (std::ranges::none_of(builds, &BuildRecord::is_active)) return status;
    report_progress(
        "The jobs go on. `tfhpc status` follows them, and `tfhpc cancel BUILD` ends one.");
    if (std::ranges::any_of(builds, [&](const auto& one) { return needs_a_command(site, one); })) {
        report_warning(
            "the nodes cannot take the step that follows each job here. Run `tfhpc status` on a "
            "login node when one has ended, or run this command again and let it wait");
    }
    return InterruptGuard::received() != 0 ? 128 + InterruptGuard::received() : status;
}

void report_unchanged(const std::vector<Attempt>& attempts) {
    for (const auto& [record, is_new] : attempts) {
        if (!is_new)
            report_progress(record.module() +
                            (record.is_active() ? ": under way" : ": up to date"));
    }
}

Json build_json(const BuildRecord& build) {
    auto proofs = Json::array();
    for (const auto& proof : build.proofs)
        proofs.push_back({{"node", proof.passed_on}, {"said", proof.last_line}});
    const auto progress = progress_of(build);
    return {{"build", build.module()},
            {"progress", progress ? Json(progress->counts) : Json()},
            {"seconds_left", progress && progress->left ? Json(progress->left->seconds) : Json()},
            {"overridden", build.overridden},
            {"proofs", proofs},
            {"state", name_of(build.state)},
            {"detail", build.detail},
            {"directory", build.directory.string()},
            {"requires", build.entry.needs},
            {"provenance", build.provenance}};
}

void print_builds(const std::vector<BuildRecord>& builds) {
    std::vector<Strings> rows{{"BUILD", "STATE", "DETAIL"}};
    for (const auto& build : builds)
        rows.push_back({build.module(), name_of(build.state), build.detail});
    if (!builds.empty()) print_text(format_table(rows));
}

}  // namespace tfhpc
