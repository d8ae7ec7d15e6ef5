#include "pipeline/waiting.hpp"

#include <unistd.h>

#include "pipeline/progress.hpp"
#include "pipeline/prove_round.hpp"
#include "pipeline/step.hpp"
#include "support/console.hpp"
#include "support/interrupt.hpp"

namespace tfhpc {
namespace {

/// Takes one step of each build, and reports what has changed.
void take_steps(const Site& site, std::vector<BuildRecord>& builds) {
    for (auto& build : builds) {
        if (!build.is_active() || InterruptGuard::received() != 0) continue;
        const auto before = build.detail;
        build = advance_build(site, build.directory, StepTaker::waiting_command);
        if (build.detail == before) continue;
        report_progress(build.module() + ": " +
                        (build.is_active() ? build.detail : name_of(build.state)));
    }
}

void wait_for(const Site& site, std::vector<BuildRecord>& builds) {
    const auto start = std::chrono::steady_clock::now();
    bool warned = false;
    auto last_report = start;
    while (std::ranges::any_of(builds, &BuildRecord::is_active) &&
           InterruptGuard::received() == 0) {
        InterruptGuard::pause(polling_interval(std::chrono::steady_clock::now() - start));
        try {
            take_steps(site, builds);
            warned = false;
        } catch (const SchedulerUnreachable& error) {
            if (!warned) report_warning(std::string(error.what()) + "; still waiting");
            warned = true;
        }
        if (std::chrono::steady_clock::now() - last_report < std::chrono::minutes(5)) continue;
        last_report = std::chrono::steady_clock::now();
        for (const auto& build : builds) {
            if (const auto progress = progress_of(build))
                report_progress(build.module() + ": " + progress->text());
        }
    }
}

}  // namespace

void follow_builds(const Site& site, std::vector<BuildRecord>& builds, bool waits) {
    const InterruptGuard guard;
    take_steps(site, builds);
    if (waits) wait_for(site, builds);
}

bool needs_a_command(const Site& site, const BuildRecord& build) {
    if (!build.is_active() || build.scheduler != SchedulerKind::slurm) return false;
    const auto jobs = build.jobs();
    if (std::ranges::any_of(
            jobs, [](const auto& job) { return job.id && !job.passed_on && !job.step_job; }))
        return true;
    return build.state == BuildState::building && !build.proofs.empty() &&
           std::ranges::none_of(site.slurm().cluster().partitions,
                                &Partition::takes_jobs_from_nodes);
}

BuildRecord refresh_build(const Site& site, const BuildRecord& build) {
    if (::access(build.directory.c_str(), W_OK) != 0) return BuildRecord::load(build.directory);
    return advance_build(site, build.directory, StepTaker::waiting_command);
}

std::vector<BuildRecord> current_builds(const Site& site) {
    advance_rounds(site);
    auto builds = latest_attempts(site.layout);
    for (auto& build : builds) {
        try {
            if (build.is_active()) build = refresh_build(site, build);
        } catch (const Error& error) {
            report_warning(build.module() + " may have moved on: " + error.what());
        }
    }
    return builds;
}

std::vector<BuildRecord> run_step_job(const Site& site, const fs::path& directory) {
    if (is_round(directory)) {
        advance_round(site, directory, StepTaker::step_job);
        return {};
    }
    std::vector builds{advance_build(site, directory, StepTaker::step_job)};
    // Another build may have been waiting for room under the account's limits.
    for (const auto& other : latest_attempts(site.layout)) {
        if (other.is_active() && other.directory != builds[0].directory)
            builds.push_back(advance_build(site, other.directory, StepTaker::step_job));
    }
    return builds;
}

}  // namespace tfhpc
