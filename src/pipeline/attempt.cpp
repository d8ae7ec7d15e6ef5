#include "pipeline/attempt.hpp"

#include "model/json.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/proof_state.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/scripts.hpp"
#include "pipeline/step.hpp"
#include "pipeline/wheel_check.hpp"
#include "pipeline/work.hpp"
#include "render/module_system.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/secrets.hpp"

namespace tfhpc {
namespace {

void write_proofs(const Site& site, const BuildRecord& record, const fs::path& proof) {
    write_atomically(record.directory / "proof.py", read_file(proof, mebibyte));
    if (!site.layout.owns(record.entry.base.prefix)) {
        auto state = ProofState::of(record);
        state.base_to_prove = contents_of(record.entry.base);
        state.save(record);
    }
    for (const auto& job : record.proofs) {
        fs::remove(record.file(job.name, ".result"));
        proof_script(site, record, job.name).write(record.directory);
    }
    step_script(site, record).write(record.directory);
    record.save();
}

/// Whether the attempt's files passed their check, but it ended without being published.
bool lacks_only_a_proof(const BuildRecord& record) {
    return (!record.build || record.provenance.contains("wheel")) &&
           record.state != BuildState::published && record.state != BuildState::removed;
}

/// Checks a refused wheel again, since the fault may have been in the base or the site.
bool passes_its_check_now(const Site& site, BuildRecord& record) {
    if (!record.build || !record.build->passed_on || record.provenance.contains("wheel") ||
        record.state == BuildState::removed)
        return false;
    try {
        accept_built_wheel(site, record);
        return true;
    } catch (const WheelRefused&) {
        return false;
    }
}

/// Whether the plan asks for a proof that the attempt has not passed: another script, nodes of
/// another kind, or a base that has changed.
bool needs_proving_again(const Site& site, const BuildRecord& record, const BuildRecord& plan,
                         const fs::path& proof) {
    const auto& base = record.entry.base;
    if (!site.layout.owns(base.prefix)) {
        if (const auto change = change_in_base(record, contents_of(base))) {
            report_progress(record.module() + ": " + *change);
            return true;
        }
    }
    const auto is_covered = [&](const BuildJob& wanted) {
        return std::ranges::any_of(record.proofs, [&](const BuildJob& done) {
            return done.gpus == wanted.gpus &&
                   std::find_first_of(done.nodes.begin(), done.nodes.end(), wanted.nodes.begin(),
                                      wanted.nodes.end()) != done.nodes.end();
        });
    };
    return !plan.proofs.empty() &&
           (plan.proves_anew ||
            read_start(record.directory / "proof.py", mebibyte) != read_file(proof, mebibyte) ||
            !std::ranges::all_of(plan.proofs, is_covered));
}

/// Copies from the plan what can change without a rebuild, such as the description.
void bring_up_to_date(BuildRecord& record, const BuildRecord& plan) {
    auto entry = plan.entry;
    entry.directory = record.entry.directory;
    if (entry.directory) entry.imports = record.entry.imports;
    // The index decides the stage of what is served.
    if (record.state == BuildState::published) entry.is_hidden = record.entry.is_hidden;
    entry.packages_mtime = record.entry.packages_mtime;
    if (record.build) entry.needs = record.entry.needs;
    record.entry = std::move(entry);
    record.features = plan.features;
    record.outdated = plan.outdated;
}

/// Whether an active attempt is building what is planned. One that builds something else is
/// cancelled. Otherwise it takes a step first, because its jobs may have died unnoticed.
bool can_join(const Site& site, BuildRecord& attempt, const BuildRecord& plan) {
    if (plan.entry.is_hidden && !attempt.entry.is_hidden) {
        const FileLock lock(attempt.lock_file());
        attempt = BuildRecord::load(attempt.directory);
        attempt.entry.is_hidden = true;
        attempt.save();
    }
    attempt = attempt.fingerprint == plan.fingerprint
                  ? advance_build(site, attempt.directory, StepTaker::waiting_command)
                  : cancel_build(site, attempt.directory);
    return attempt.is_active();
}

/// The earlier attempt that already has the planned files undamaged, or null.
BuildRecord* reusable_among(const Site& site, std::vector<BuildRecord>& earlier,
                            const BuildRecord& plan) {
    const auto is_whole = [](const BuildRecord& record) {
        const auto damage = damage_in(record);
        if (damage) report_warning(record.module() + " is made again, since " + *damage);
        return !damage;
    };
    auto* const served = served_attempt(earlier, site.catalog());
    if (served != nullptr && served->fingerprint == plan.fingerprint)
        return is_whole(*served) ? served : nullptr;
    if (earlier.empty() || earlier.back().fingerprint != plan.fingerprint) return nullptr;
    auto& last = earlier.back();
    const bool has_files = last.state == BuildState::published || lacks_only_a_proof(last);
    return (has_files && is_whole(last)) || passes_its_check_now(site, last) ? &last : nullptr;
}

/// Removes the attempts at a change that has since been undone. `status` shows the latest attempt,
/// so they would hide the one that is served.
void drop_attempts_after(const Site& site, const BuildRecord& kept,
                         std::vector<BuildRecord>& attempts) {
    for (auto later = attempts.rbegin(); later->directory != kept.directory; ++later) {
        remove_atomically(later->cache());
        later->state = BuildState::removed;
        later->save();
    }
    remove_stray_attempts(kept.directory.parent_path(), site.layout, site.catalog());
}

/// The attempt's build, with what `tfhpc prove` has found of it since.
PublishedBuild as_last_proved(const Catalog& catalog, PublishedBuild build) {
    if (const auto* served = catalog.find(build.name);
        served != nullptr && served->has_the_files_of(build)) {
        build.withdrawn_from = served->withdrawn_from;
        build.packages_mtime = served->packages_mtime;
    }
    return build;
}

void warn_of_another_python(const Catalog& catalog, const PublishedBuild& build) {
    for (const auto* other : catalog.builds_of(build.name.version_module())) {
        if (other->base.abi == build.base.abi || other->name.module() == build.name.module())
            continue;
        report_warning(build.name.module() + " has Python " + build.base.abi + ", and " +
                       other->name.module() + " has " + other->base.abi +
                       ", so a user's virtual environment will work with only one of them");
        return;
    }
}

}  // namespace

BuildJob proof_job(bool uses_gpu) {
    constexpr std::int64_t minutes = 15;
    return {"proof", {}, 1, uses_gpu ? 6144 : 2048, minutes, uses_gpu ? 1 : 0};
}

std::vector<BuildJob> proof_jobs(const std::vector<Strings>& places, const Target& target) {
    std::vector<BuildJob> jobs;
    for (const auto& nodes : places) {
        auto& job = jobs.emplace_back(proof_job(!target.capabilities.empty()));
        job.name += '-' + std::to_string(jobs.size());
        job.nodes = nodes;
    }
    return jobs;
}

Attempt open_attempt(const Site& site, BuildRecord plan, const fs::path& proof,
                     const std::function<void(BuildRecord&)>& fill) {
    require_plain_prefix(plan.entry.base);
    require_publishable(site.catalog(), plan.entry);
    warn_of_another_python(site.catalog(), plan.entry);
    record_module_system(site);  // for the step job, which may be the one that publishes
    const auto attempts = attempts_directory(site.layout, plan.entry.name);
    const FileLock lock(attempts / ".lock");

    auto earlier = attempts_to_change(attempts);
    for (auto& attempt : earlier) {
        if (attempt.is_active() && can_join(site, attempt, plan)) return {attempt};
    }
    if (auto* const record = reusable_among(site, earlier, plan)) {
        drop_attempts_after(site, *record, earlier);
        const Json before = record->entry;
        bring_up_to_date(*record, plan);
        if (record->state == BuildState::published && plan.outdated.empty() &&
            !needs_proving_again(site, *record, plan, proof)) {
            const auto build = as_last_proved(site.catalog(), record->entry);
            publish(site, build);  // also mends a lost index or modulefile
            warn_if_withdrawn(site, build);
            record->save();
            return {*record, before != Json(record->entry)};
        }
        ProofState::of(*record).save(*record);  // an earlier release's is in the proofs that go now
        record->state = BuildState::proving;
        record->failed_job.reset();
        record->scheduler = plan.scheduler;
        record->publish_unproved = plan.publish_unproved;
        record->proofs = plan.proofs;
        open_work(site, *record);
        write_proofs(site, *record, proof);
        return {*record, true};
    }

    if (const auto version = plan.entry.name.version_module();
        plan.entry.is_hidden && site.catalog().is_released(version)) {
        throw InputError(version + " is released, so its users would get these files at once",
                         "Stage them beside it with a suffix, or leave out --hidden.");
    }
    plan.directory = next_attempt(attempts);
    remove_stray_attempts(attempts, site.layout, site.catalog());
    open_work(site, plan);
    for (const auto& attempt : earlier) {
        if (attempt.cache() != plan.cache()) remove_atomically(attempt.cache());
    }
    try {
        make_directories(plan.directory);
        fill(plan);
        if (const auto packages = packages_in(plan.entry.base.prefix); !packages.packages.empty())
            write_atomically(plan.package_list(), without_credentials(packages.explicit_list()));
        write_proofs(site, plan, proof);
    } catch (...) {
        // Nothing lists an attempt without a record, and a rename may need room that is not there.
        std::error_code ignored;
        fs::remove_all(plan.directory, ignored);
        throw;
    }
    site.log_change("started " + plan.module());
    return {plan, true};
}

}  // namespace tfhpc
