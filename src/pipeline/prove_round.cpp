#include "pipeline/prove_round.hpp"

#include <unistd.h>

#include <array>
#include <ctime>

#include "pipeline/attempt.hpp"
#include "pipeline/prove_verdicts.hpp"
#include "pipeline/scripts.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/group_umask.hpp"
#include "support/hostlist.hpp"
#include "support/json.hpp"
#include "support/quote.hpp"

namespace tfhpc {

NLOHMANN_JSON_SERIALIZE_ENUM(ProofResult, {{ProofResult::unproved, "unproved"},
                                           {ProofResult::waiting, "waiting"},
                                           {ProofResult::passed, "passed"},
                                           {ProofResult::failed, "failed"}})

void list_fields(JsonFields& field, Proof& proof) {
    field.required("build", proof.build);
    field.required("attempt", proof.attempt);
    field.required("nodes", proof.nodes);
    field.required("candidates", proof.candidates);
    field("silent", proof.silent);
    field("uses_gpu", proof.uses_gpu);
    field.required("result", proof.result);
    field("detail", proof.detail);
    field.if_set("passed_on", proof.passed_on);
    field.if_set("failures", proof.failures);
    field.if_set("failed_log", proof.failed_log);
    field("jobs", proof.jobs);
    field.if_set("id", proof.id);
}

void list_fields(JsonFields& field, Round& round) {
    bool uses_slurm = round.scheduler == SchedulerKind::slurm;
    field.required("slurm", uses_slurm);
    if (field.is_reading() && uses_slurm) round.scheduler = SchedulerKind::slurm;
    field.required("user", round.user);
    field.required("wait_seconds", round.wait_seconds);
    field.required("last_progress", round.last_progress);
    field("step_nodes", round.step_nodes);
    field.required("proofs", round.proofs);
    field("bases", round.bases);
}

namespace {

constexpr const char* round_name = "round.json";

fs::path rounds_directory(const SiteLayout& site) {
    return site.work() / "proofs";
}

Round load_round(const fs::path& directory) {
    auto round = read_record<Round>(directory / round_name);
    round.directory = directory;
    return round;
}

/// Just enough of the proof's attempt to find its jobs' files.
BuildRecord place_of(const Site& site, const Proof& proof) {
    BuildRecord record;
    record.directory = proof.attempt;
    record.work = site.work_for(record.directory);
    return record;
}

void delete_round(const Site& site, const Round& round) {
    std::error_code ignored;
    for (const auto& proof : round.proofs) {
        const auto place = place_of(site, proof);
        for (const auto& job : proof.jobs) {
            for (const char* extension : {".sh", ".facts", ".log", ".result"})
                fs::remove(place.output(job, extension), ignored);
            fs::remove(place.output('.' + job, ".lock"), ignored);
        }
    }
    fs::remove_all(round.directory, ignored);
}

/// The line of a failed proof's log that tells most. TensorFlow follows its error with advice.
std::string error_in(const fs::path& log) {
    constexpr std::size_t lines_searched = 20;
    constexpr std::size_t longest = 300;
    const auto lines = split(last_lines(log, lines_searched), '\n');
    const auto error = std::find_if(lines.rbegin(), lines.rend(), [](const std::string& line) {
        return has_substring(line, "Error: ") && !has_substring(line, "Traceback");
    });
    const auto line = error != lines.rend() ? *error : lines.empty() ? "" : lines.back();
    return line.starts_with("== ") ? "" : one_line(std::string(trim(line)).substr(0, longest));
}

class RoundStep {
public:
    RoundStep(const Site& site, Round& round, StepTaker taker)
        : site_(site), scheduler_(site.scheduler(round.scheduler)), round_(round), taker_(taker) {}

    void take(std::optional<std::string> give_up) {
        try {
            collect();
        } catch (const SchedulerUnreachable&) {
            if (!give_up && !is_overdue()) throw;
        }
        if (!give_up && is_overdue()) give_up = "gave up waiting";
        if (give_up) end_the_rest(*give_up);
        // If this fails the round is not saved, and the next step reads the same results.
        apply_verdicts(site_, round_, news_);
        save();
        try {
            queue_more();
        } catch (const Error&) {
            save();
            throw;
        }
        save();
    }

private:
    void save() const { write_record(round_.directory / round_name, round_); }

    [[nodiscard]] bool is_overdue() const {
        return std::time(nullptr) - round_.last_progress > round_.wait_seconds;
    }

    static void leave_unproved(Proof& proof, const std::string& why) {
        proof.result = ProofResult::unproved;
        proof.detail = why;
    }

    [[nodiscard]] Strings queued_ids() const {
        Strings ids;
        for (const auto& proof : round_.proofs) {
            if (proof.id) ids.push_back(*proof.id);
        }
        return ids;
    }

    void collect() {
        const auto ids = queued_ids();
        if (ids.empty()) return;
        const auto statuses = scheduler_.statuses(ids);
        for (auto& proof : round_.proofs) {
            if (!proof.id || !settle(proof, statuses.at(*proof.id))) continue;
            proof.id.reset();
            round_.last_progress = std::time(nullptr);
            news_.push_back(&proof);
        }
    }

    /// Whether the proof's job has ended.
    bool settle(Proof& proof, const JobStatus& status) {
        constexpr std::size_t most_jobs = 5;
        const auto place = place_of(site_, proof);
        const auto log = place.output(proof.jobs.back(), ".log");
        const auto result = place.result_of({proof.jobs.back(), {}});
        if (result && !result->was_killed()) {
            judge(proof, *result, log);
            return true;
        }
        const bool is_hidden =
            status.is_unknown && round_.user != ::getuid() && scheduler_.cluster().hides_jobs;
        if (!is_hidden) proof.detail = "its job " + *proof.id + ' ' + status.detail;
        if (is_hidden || status.phase != JobPhase::failed) return false;
        // A job that was killed from outside says nothing about the build.
        if (status.cause != FailureCause::lost_its_node || proof.jobs.size() >= most_jobs)
            leave_unproved(proof, proof.detail + (result ? ", killed" : ", and left no result"));
        return true;
    }

    static void judge(Proof& proof, JobResult result, const fs::path& log) {
        auto candidates = expand_hostlist(proof.candidates);
        // Without Slurm, the job knows its node only by the host's full name.
        if (!contains(candidates, result.node)) result.node = candidates.at(0);
        if (result.status == 0) {
            proof.result = ProofResult::passed;
            proof.passed_on = result.node;
            proof.detail = one_line(last_lines(log, 1));
            return;
        }
        const auto error = result.status > 128 ? "" : error_in(log);
        if (error.starts_with("mktemp: "))
            return leave_unproved(proof, "its job had no scratch on " + result.node + ": " + error);
        proof.failures[result.node] = result.text() + (error.empty() ? "" : ": " + error);
        proof.failed_log = log;
        std::erase(candidates, result.node);
        proof.candidates = compress_hostlist(candidates);
        proof.detail.clear();
        if (proof.failures.size() > 1 || proof.nodes == result.node) {
            proof.result = ProofResult::failed;
        } else if (candidates.empty()) {
            leave_unproved(proof, "no other node of its kind takes jobs");
        }
    }

    void end_the_rest(const std::string& why) {
        try {
            scheduler_.cancel(queued_ids());
        } catch (const Error& error) {
            report_warning(std::string("proof jobs may still be queued: ") + error.what());
        }
        for (auto& proof : round_.proofs) {
            if (proof.result != ProofResult::waiting) continue;
            leave_unproved(proof, why + (proof.detail.empty() ? "" : ": " + proof.detail));
            proof.id.reset();
        }
    }

    /// Each kind gets its share of the queue, so that a busy one does not keep out the others.
    void queue_more() {
        std::map<std::string, std::size_t> queued;
        for (const auto& proof : round_.proofs) {
            if (proof.result == ProofResult::waiting) queued[proof.nodes] += proof.id ? 1 : 0;
        }
        if (queued.empty()) return;
        const auto most = static_cast<std::size_t>(site_.config.survey.most_queued);
        const auto share = std::max<std::size_t>(1, most / queued.size());
        for (auto& proof : round_.proofs) {
            if (proof.result != ProofResult::waiting || proof.id || queued[proof.nodes] >= share)
                continue;
            try {
                queue(proof);
                if (proof.id) ++queued[proof.nodes];
            } catch (const JobRefused& refusal) {
                proof.detail = refusal.what();
                // The limit may be on the number of queued jobs, and many centres take jobs only
                // from their login nodes.
                if ((dynamic_cast<const JobOverLimit*>(&refusal) != nullptr &&
                     !queued_ids().empty()) ||
                    taker_ == StepTaker::step_job)
                    return;
                proof.result = ProofResult::unproved;
            }
        }
    }

    void queue(Proof& proof) {
        if (!fs::exists(fs::path(proof.attempt) / "build.json"))
            return leave_unproved(proof, "the build has been removed");
        auto record = BuildRecord::load(proof.attempt);
        record.work = site_.work_for(record.directory);
        record.entry.is_held_to_cpu = !proof.uses_gpu;
        const auto name = "again-" + round_.directory.filename().string() + '-' +
                          std::to_string(&proof - round_.proofs.data() + 1) + '-' +
                          std::to_string(proof.jobs.size() + 1);
        proof_script(site_, record, name).write(record.directory);
        fs::remove(record.output(name, ".result"));  // if work/ was emptied, numbers come again
        proof.jobs.push_back(name);

        const auto size = proof_job(proof.uses_gpu);
        JobRequest request;
        request.name = "tfhpc-prove:" + proof.build;
        request.script = record.file(name, ".sh");
        request.log = record.output(name, ".log");
        request.nodes = expand_hostlist(proof.candidates);
        request.partition = site_.config.slurm.partition;
        request.gpus = size.gpus;
        request.memory_mib = size.memory_mib;
        request.minutes = size.minutes;
        make_directories(request.log.parent_path());
        share_log(request.log);
        try {
            proof.id = scheduler_.submit(request);
        } catch (const Error&) {
            proof.jobs.pop_back();
            for (const char* extension : {".sh", ".facts", ".log"})
                fs::remove(record.output(name, extension));
            throw;
        }
        proof.detail = "its job " + *proof.id + " is queued";
        if (!round_.step_nodes.empty()) queue_step_job(*proof.id);
    }

    void queue_step_job(const std::string& after) {
        JobRequest request;
        request.name = "tfhpc-step:prove";
        request.script = round_.directory / "step.sh";
        request.log = round_.directory / "step.log";
        request.nodes = expand_hostlist(round_.step_nodes);
        request.partition = site_.config.slurm.partition;
        request.memory_mib = 256;
        request.minutes = 20;
        request.after = after;
        share_log(request.log);
        try {
            scheduler_.submit(request);
        } catch (const JobRefused&) {
            return;  // the next `tfhpc status` takes the step
        }
    }

    const Site& site_;
    Scheduler& scheduler_;
    Round& round_;
    StepTaker taker_;
    std::vector<const Proof*> news_;
};

}  // namespace

const char* name_of(ProofResult result) {
    constexpr std::array names{"waiting", "passed", "failed", "unproved"};
    return names.at(static_cast<std::size_t>(result));
}

Strings Proof::losers() const {
    if (result == ProofResult::failed) return expand_hostlist(nodes);
    return mapped(failures, [](const auto& failure) { return failure.first; });
}

Strings Proof::winners() const {
    if (result != ProofResult::passed) return {};
    const auto names = expand_hostlist(silent);
    const std::set unseen(names.begin(), names.end());
    return filtered(expand_hostlist(nodes), [&](const std::string& node) {
        return node == passed_on || (!failures.contains(node) && !unseen.contains(node));
    });
}

void open_round(const Site& site, Round& round) {
    constexpr std::size_t rounds_kept = 3;  // for their logs
    const auto rounds = rounds_directory(site.layout);
    const FileLock numbering(rounds / ".lock");
    const auto earlier = list_directory(rounds);
    for (std::size_t i = 0; i + rounds_kept <= earlier.size(); ++i) {
        try {
            if (const auto old = load_round(earlier[i]); !old.is_active()) delete_round(site, old);
        } catch (const NewerFormatError&) {
            continue;
        } catch (const Error&) {
            remove_atomically(earlier[i]);
        }
    }
    round.directory = next_attempt(rounds);
    round.user = ::getuid();
    round.last_progress = std::time(nullptr);
    if (!round.step_nodes.empty()) {
        BuildRecord place;
        place.directory = round.directory;
        step_script(site, place).write(round.directory);
    }
    write_record(round.directory / round_name, round);
}

bool is_round(const fs::path& directory) {
    return fs::exists(directory / round_name);
}

Round advance_round(const Site& site, const fs::path& directory, StepTaker taker,
                    const std::optional<std::string>& give_up) {
    const FileLock lock(directory / ".lock");
    auto round = load_round(directory);
    if (round.is_active()) RoundStep(site, round, taker).take(give_up);
    return round;
}

void advance_rounds(const Site& site) {
    if (::access(rounds_directory(site.layout).c_str(), W_OK) != 0) return;
    for (const auto& directory : list_directory(rounds_directory(site.layout))) {
        try {
            if (is_round(directory) && load_round(directory).is_active())
                advance_round(site, directory, StepTaker::waiting_command);
        } catch (const Error& error) {
            report_warning("the proofs in " + directory.string() +
                           " may have moved on: " + error.what());
        }
    }
}

}  // namespace tfhpc
