#include "build/attempt.hpp"

#include "build/publish.hpp"
#include "build/scripts.hpp"
#include "build/step.hpp"
#include "build/wheel_check.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

void write_proofs(const Site& site, const BuildRecord& record, const fs::path& proof) {
    write_atomically(record.directory / "proof.py", read_file(proof, mebibyte));
    for (const auto& job : record.proofs) {
        fs::remove(record.file(job.name, ".result"));
        write_atomically(record.file(job.name, ".sh"), render_proof_script(site, record, job.name),
                         Access::execute);
    }
    write_atomically(record.file("step", ".sh"), render_step_script(site, record), Access::execute);
    record.save();
}

/// Whether its wheel was built and checked, and never published.
bool lacks_only_a_proof(const BuildRecord& record) {
    return record.build && record.provenance.contains("wheel") &&
           record.state != BuildState::published && record.state != BuildState::removed;
}

/// Whether an attempt that was under way still is, and makes what is planned. If not, it has now
/// ended: its jobs may have died since anyone looked.
bool can_join(const Site& site, Schedulers& schedulers, BuildRecord& attempt,
              const BuildRecord& plan) {
    attempt = attempt.fingerprint == plan.fingerprint
                  ? advance_build(site, schedulers, attempt.directory, Stepper::waiting_command)
                  : cancel_build(schedulers, attempt.directory);
    return attempt.is_active();
}

}  // namespace

std::vector<BuildJob> proof_jobs(const std::vector<Strings>& places, const Target& target) {
    const int gpus = target.capabilities.empty() ? 0 : 1;
    const std::int64_t memory_mib = gpus > 0 ? 6144 : 2048;
    constexpr std::int64_t minutes = 15;
    std::vector<BuildJob> jobs;
    for (const auto& nodes : places) {
        jobs.push_back(
            {"proof-" + std::to_string(jobs.size() + 1), nodes, 1, memory_mib, minutes, gpus});
    }
    return jobs;
}

Attempt open_attempt(const Site& site, Schedulers& schedulers, BuildRecord plan,
                     const fs::path& proof, const std::function<void(BuildRecord&)>& fill) {
    require_publishable(site.catalog(), plan.entry);
    const auto attempts = attempts_directory(site.layout, plan.entry.name);
    const FileLock lock(attempts / ".lock");

    std::optional<BuildRecord> published;
    auto earlier = attempts_to_change(attempts);
    for (auto& attempt : earlier) {
        if (attempt.is_active() && can_join(site, schedulers, attempt, plan)) return {attempt};
        if (attempt.state == BuildState::published) published = attempt;
    }
    const auto is_reusable = [&](const BuildRecord& record) {
        if (record.fingerprint != plan.fingerprint) return false;
        const auto damage = damage_in(record);
        if (damage) report_warning(record.module() + " is made again, since " + *damage);
        return !damage;
    };
    std::optional<BuildRecord> unproved;
    if (!earlier.empty() && lacks_only_a_proof(earlier.back())) unproved = earlier.back();
    // What was published without a proof gets one, once there is a node for it.
    if (published && published->proofs.empty() && !plan.proofs.empty()) {
        unproved = published;
    } else if (published && is_reusable(*published)) {
        publish(site, published->entry);  // mends a lost index or modulefile
        return {*published};
    }
    if (unproved && is_reusable(*unproved)) {
        auto& record = *unproved;
        record.state = BuildState::proving;
        record.failed_job.reset();
        record.scheduler = plan.scheduler;
        record.publish_unproved = plan.publish_unproved;
        record.proofs = plan.proofs;
        write_proofs(site, record, proof);
        return {record, true};
    }

    plan.directory = next_attempt(attempts);
    remove_stray_attempts(attempts, site.layout, site.catalog());
    for (const auto& attempt : earlier) {
        if (attempt.cache() != plan.cache()) fs::remove_all(attempt.cache());
    }
    make_directories(plan.directory);
    fill(plan);
    write_proofs(site, plan, proof);
    return {plan, true};
}

}  // namespace tfhpc
