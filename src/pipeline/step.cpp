#include "pipeline/step.hpp"

#include <unistd.h>

#include "pipeline/proof_state.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/retirement.hpp"
#include "pipeline/wheel_check.hpp"
#include "pipeline/work.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/group_umask.hpp"
#include "support/hostlist.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

/// Thrown to end a build as failed.
struct BuildFailure : Error {
    using Error::Error;
};

/// A job ran to its end, and its own result is a failure.
struct JobFailure : BuildFailure {
    using BuildFailure::BuildFailure;
};

/// The jobs to cancel. Slurm would refuse another admin's, so those are told to end themselves.
Strings unfinished_jobs(const BuildRecord& record, StepTaker taker) {
    const auto attempts = fs::path(record.work.value_or(record.directory)).parent_path();
    Strings ids;
    for (const auto& job : record.jobs()) {
        if (record.scheduler == SchedulerKind::slurm && job.user && job.user != ::getuid() &&
            ::getuid() != 0 && is_group_directory(attempts)) {
            if (job.id && !record.result_of(job))
                write_atomically(attempts / (".cancel-" + *job.id), "");
            continue;
        }
        if (job.id && !record.result_of(job)) ids.push_back(*job.id);
        if (job.step_job && taker == StepTaker::waiting_command) ids.push_back(*job.step_job);
    }
    return ids;
}

class Step {
public:
    Step(const Site& site, Scheduler& scheduler, BuildRecord& record, StepTaker taker)
        : site_(site), scheduler_(scheduler), record_(record), taker_(taker) {}

    void take() {
        if (record_.state == BuildState::building) {
            if (!has_passed(*record_.build)) return;
            if (record_.is_rehearsal()) return finish_rehearsal();
            check_wheel();
        }
        bool have_ended = true;
        std::optional<JobFailure> failure;
        for (auto& proof : record_.proofs) {
            try {
                have_ended = has_passed(proof) && have_ended;
            } catch (const JobFailure& own) {
                // If the build is already served, the other proofs go on, to learn which nodes can
                // keep it.
                retire_outdated();
                if (!withdraw_from(proof.nodes)) throw;
                failure = own;
            }
        }
        if (!have_ended) return;
        if (failure) {
            throw BuildFailure(failure->what() + std::string(", so it is withdrawn from ") +
                               compress_hostlist(withdrawn_));
        }
        finish();
    }

private:
    /// Stops serving the builds whose files this attempt's have replaced, but for those of a
    /// version.
    void retire_outdated(const std::string& spared = {}) {
        const auto catalog = site_.catalog();
        const auto gone = filtered(catalog.builds, [&](const PublishedBuild& build) {
            return contains(record_.outdated, build.name.module()) &&
                   build.has_the_files_of(record_.entry) && build.name.version_module() != spared;
        });
        if (gone.empty()) return;
        const auto modules = mapped(gone, [](const auto& build) { return build.name.module(); });
        change_published(site_,
                         [&](Catalog& latest) { retire_builds(site_, latest, modules, ""); });
        for (const auto& build : gone) {
            for (auto& attempt : load_attempts(attempts_directory(site_.layout, build.name))) {
                if (attempt.is_active() || !attempt.entry.has_the_files_of(build)) continue;
                attempt.state = BuildState::removed;
                attempt.detail = "its environment is now " + record_.module();
                attempt.save();
            }
        }
    }

    /// Stops serving the build on these nodes. False if the index does not serve these files.
    bool withdraw_from(const Strings& nodes) {
        const auto catalog = site_.catalog();
        const auto* served = catalog.find(record_.entry.name);
        if (served == nullptr || !served->has_the_files_of(record_.entry)) return false;
        std::set<std::string> names(served->withdrawn_from.begin(), served->withdrawn_from.end());
        names.insert(nodes.begin(), nodes.end());
        for (const auto& proof : record_.proofs) {
            for (const auto& node : proof.passed_on ? proof.nodes : Strings{}) names.erase(node);
        }
        withdrawn_.assign(names.begin(), names.end());
        if (withdrawn_ == served->withdrawn_from) return true;
        change_published(site_, [&](Catalog& latest) {
            for (auto& build : latest.builds) {
                if (build.name.module() == record_.module() &&
                    build.has_the_files_of(record_.entry))
                    build.withdrawn_from = withdrawn_;
            }
        });
        return true;
    }

    [[nodiscard]] bool others_are_queued() const {
        Strings ids;
        for (const auto& build : latest_attempts(site_.layout)) {
            for (const auto& job :
                 build.scheduler == record_.scheduler ? build.jobs() : std::vector<BuildJob>{}) {
                if (job.id && build.is_active()) ids.push_back(*job.id);
                if (job.step_job && build.is_active()) ids.push_back(*job.step_job);
            }
        }
        const auto statuses = scheduler_.statuses(ids);
        return std::ranges::any_of(statuses,
                                   [](const auto& one) { return !one.second.has_ended(); });
    }

    /// Resets a job that the scheduler ended, if another try could go better.
    bool prepares_retry(BuildJob& job, FailureCause cause) {
        constexpr int most_tries = 8;
        const bool is_build = record_.state == BuildState::building;
        const bool may_help = cause == FailureCause::lost_its_node ||
                              (is_build && cause == FailureCause::out_of_memory) ||
                              (is_build && cause == FailureCause::timed_out && record_.can_resume);
        if (!may_help || job.tries >= most_tries) return false;
        if (cause == FailureCause::out_of_memory) {
            // The script halves its compile jobs once for each line.
            const auto file = record_.output(job.name, ".halvings");
            write_atomically(file,
                             read_start(file, mebibyte).value_or("") + "job " + *job.id + '\n');
        }
        fs::remove(record_.output(job.name, ".result"));
        job.id.reset();
        return true;
    }

    void queue(BuildJob& job) {
        JobRequest request;
        request.name = "tfhpc-" + job.name + ':' + record_.module();
        request.script = record_.file(job.name, ".sh");
        request.log = record_.output(job.name, ".log");
        request.nodes = job.nodes;
        request.partition = site_.config.slurm.partition;
        request.cpus = job.cpus;
        request.gpus = job.gpus;
        request.memory_mib = job.memory_mib;
        request.minutes = job.minutes;
        request.other_nodes = job.other_nodes;
        make_directories(request.log.parent_path());  // scratch file systems are purged
        share_log(request.log);
        try {
            job.id = scheduler_.submit(request);
            job.user = ::getuid();
            ++job.tries;
        } catch (const JobRefused& refusal) {
            // The limit may be on the number of queued jobs, and another build's job may soon end.
            if (dynamic_cast<const JobOverLimit*>(&refusal) != nullptr && others_are_queued()) {
                record_.detail = job.name + " job waits for room under the account's limits";
            } else if (taker_ == StepTaker::step_job) {
                // Many centres take jobs only from their login nodes.
                record_.detail = job.name + " job waits for `tfhpc status` on a login node. " +
                                 "From a compute node, " + refusal.what();
            } else {
                throw BuildFailure(refusal.full_text());
            }
        }
        record_.save();
    }

    /// The step job goes to the build nodes, since the group's own nodes may be too old to run
    /// tfhpc. For a build of another architecture, it goes to a node of tfhpc's own.
    void queue_step_job(BuildJob& job) {
        job.step_job.reset();
        if (record_.work) return;  // it could not write in the site
        JobRequest request;
        request.name = "tfhpc-step:" + record_.module();
        request.script = record_.file("step", ".sh");
        request.log = record_.file("step", ".log");
        request.nodes = record_.build ? record_.build->nodes : job.nodes;
        if (record_.build) request.other_nodes = record_.build->other_nodes;
        if (const auto arch = record_.entry.needs.arch;
            !arch.empty() && arch != machine_architecture()) {
            request.other_nodes.clear();
            request.nodes = names_of(filtered(site_.nodes(), [](const Node& node) {
                return node.arch == machine_architecture();
            }));
        }
        request.partition = site_.config.slurm.partition;
        request.memory_mib = record_.state == BuildState::building ? 2048 : 256;
        request.minutes = 20;
        request.after = job.id;
        share_log(request.log);
        try {
            job.step_job = scheduler_.submit(request);
        } catch (const JobRefused&) {
            return;  // `needs_a_command` then tells the admin
        }
        record_.save();
    }

    [[noreturn]] void fail(const BuildJob& job, const std::string& what) {
        record_.failed_job = job.name;
        const auto cause = job.name + " job " + *job.id + ' ' + what;
        // A job that was killed from outside says nothing about the build, so nothing is withdrawn.
        const auto result = record_.result_of(job);
        if (!result || result->was_killed()) throw BuildFailure(cause);
        throw JobFailure(cause);
    }

    /// Queues the job if need be, and tells whether it has succeeded.
    bool has_passed(BuildJob& job) {
        if (job.passed_on) return true;
        if (!job.id) {
            queue(job);
            if (!job.id) return false;
            queue_step_job(job);
        }
        auto result = record_.result_of(job);
        // A job that a signal ended cannot say why; the scheduler can.
        if (!result || result->status > 128) {
            auto status = scheduler_.statuses({*job.id}).at(*job.id);
            if (!result && status.is_unknown && job.user && job.user != ::getuid() &&
                scheduler_.cluster().hides_jobs)
                status = {JobPhase::waiting, "is another admin's, which Slurm does not show"};
            if (status.phase != JobPhase::failed) {
                record_.detail = job.name + " job " + *job.id + ' ' + status.detail +
                                 (job.tries > 1 ? ", try " + std::to_string(job.tries) : "");
                return false;
            }
            result = record_.result_of(job);  // it may have ended since the first look
            if ((!result || result->status != 0) && prepares_retry(job, status.cause))
                return has_passed(job);
            if (!result) fail(job, status.detail + ", and left no result");
            if (result->status > 128) fail(job, result->text() + " and " + status.detail);
        }
        if (result->status != 0) fail(job, result->text());
        job.passed_on = result->node;
        job.last_line = last_lines(record_.output(job.name, ".log"), 1);
        return true;
    }

    void check_wheel() {
        collect_wheel(record_);
        try {
            accept_built_wheel(site_, record_);
        } catch (const WheelRefused& error) {
            record_.failed_job = record_.build->name;
            throw BuildFailure(error.full_text());
        }
        record_.state = BuildState::proving;
        record_.save();
    }

    void finish_rehearsal() {
        remove_atomically(record_.cache());
        record_.state = BuildState::rehearsed;
        record_.detail = "all but the long compile ran on " + *record_.build->passed_on;
    }

    void finish() {
        // The cache is kept until now, since a failed proof may call for another compile.
        if (record_.build) remove_atomically(record_.cache());
        if (record_.proofs.empty() && !record_.publish_unproved) {
            record_.state = BuildState::unproved;
            record_.detail =
                "no node can run it; `tfhpc export` hands it out, and --unproved publishes it";
            retire_outdated();
            return;
        }
        const auto catalog = site_.catalog();
        try {
            require_publishable(catalog, record_.entry);
        } catch (const Error& error) {
            throw BuildFailure(error.full_text());
        }
        // A series moves to a new version only once its own has no build, and a new level keeps
        // the stage of its version only while that has one.
        retire_outdated(record_.entry.name.version_module());
        publish(site_, accept_proofs(site_, record_));
        retire_outdated();
        Strings nodes;
        for (const auto& proof : record_.proofs) nodes.push_back(*proof.passed_on);
        std::ranges::sort(nodes, natural_less);
        record_.state = BuildState::published;
        record_.detail = record_.build ? "built on " + *record_.build->passed_on
                         : record_.entry.origin == Origin::installed ? "installed"
                                                                     : "imported";
        record_.detail += nodes.empty() ? ", not proved" : ", proved on " + in_words(nodes);
        if (record_.entry.is_held_to_cpu)
            record_.detail += "; for the CPU only, since no node has its GPUs";
        record_.detail += shortcomings();
    }

    /// A proof that passes may end its last line by naming the parts that the build does without.
    [[nodiscard]] std::string shortcomings() const {
        Strings endings;
        for (const auto& proof : record_.proofs) {
            const auto said = proof.last_line.value_or("");
            if (const auto at = said.find("; not working: "); at != std::string::npos)
                add_once(endings, std::string(trim(said.substr(at))));
        }
        return join(endings, "");
    }

    const Site& site_;
    Scheduler& scheduler_;
    BuildRecord& record_;
    StepTaker taker_;
    Strings withdrawn_;
};

}  // namespace

BuildRecord advance_build(const Site& site, const fs::path& directory, StepTaker taker) {
    auto record = BuildRecord::load(directory);
    if (!record.is_active()) return record;
    const FileLock lock(record.lock_file());
    record = BuildRecord::load(directory);
    if (!record.is_active()) return record;

    auto& scheduler = site.scheduler(record.scheduler);
    try {
        Step(site, scheduler, record, taker).take();
    } catch (const BuildFailure& failure) {
        record.state = BuildState::failed;
        record.detail = failure.what();
    }
    record.save();
    try {
        if (!record.is_active()) scheduler.cancel(unfinished_jobs(record, taker));
    } catch (const Error& error) {
        report_warning("jobs of " + record.module() + " may still be queued: " + error.what());
    }
    if (!record.is_active()) close_work(record);
    return record;
}

BuildRecord cancel_build(const Site& site, const fs::path& directory) {
    const FileLock lock(BuildRecord::load(directory).lock_file());
    auto record = BuildRecord::load(directory);
    if (!record.is_active()) return record;
    try {
        site.scheduler(record.scheduler)
            .cancel(unfinished_jobs(record, StepTaker::waiting_command));
    } catch (const JobRefused& refusal) {
        report_warning(std::string(refusal.what()) + ". Only the admin who queued it can end it, " +
                       "but nothing that it makes will be published");
    }
    record.state = BuildState::cancelled;
    record.detail = "cancelled on request";
    record.save();
    close_work(record);
    return record;
}

}  // namespace tfhpc
