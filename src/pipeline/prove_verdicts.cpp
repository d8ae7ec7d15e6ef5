#include "pipeline/prove_verdicts.hpp"

#include <ctime>

#include "pipeline/bundles.hpp"
#include "pipeline/placement.hpp"
#include "pipeline/proof_state.hpp"
#include "pipeline/publish.hpp"
#include "support/file_lock.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

struct Verdict {
    PublishedBuild entry;
    std::vector<const Proof*> proofs;
    bool accepts_base = false;

    /// Whether that changed the build.
    bool apply_to(PublishedBuild& build) const {
        if (build.name.module() != entry.name.module() || !build.has_the_files_of(entry))
            return false;
        const std::set before(build.withdrawn_from.begin(), build.withdrawn_from.end());
        auto withdrawn = before;
        for (const auto* proof : proofs) {
            for (const auto& node : proof->winners()) withdrawn.erase(node);
            for (const auto& node : proof->losers()) withdrawn.insert(node);
        }
        build.withdrawn_from.assign(withdrawn.begin(), withdrawn.end());
        const auto mtime =
            accepts_base ? modified_at(build.base.site_packages) : build.packages_mtime;
        return std::exchange(build.packages_mtime, mtime) != mtime || withdrawn != before;
    }
};

/// Whether each of the attempt's proofs has a verdict, and not all of them a failure.
bool has_all_verdicts(const Round& round, const std::string& attempt) {
    std::set<ProofResult> results;
    for (const auto& proof : round.proofs) {
        if (proof.attempt == attempt) results.insert(proof.result);
    }
    results.erase(ProofResult::failed);
    return results == std::set{ProofResult::passed};
}

void note_proof(const Site& site, const Proof& proof, ProofState& state) {
    // Each noted node needs a job of its own from now on, and a broken kind would add two a night.
    constexpr std::size_t most_noted = 8;
    for (const auto& [node, failure] : proof.failures) {
        if (proof.result != ProofResult::failed || state.failures.size() < most_noted ||
            state.failures.contains(node))
            state.failures[node] = failure;
    }
    if (!proof.passed_on) return;
    state.time = std::time(nullptr);
    const auto winners = proof.winners();
    for (const auto& node : winners) state.failures.erase(node);
    if (const auto node = site.node(*proof.passed_on)) state.note_kind(*Kinds().of(*node), winners);
}

/// A served build's record may tell of a proof that failed or never ran.
void clear_record(const Site& site, BuildRecord& record, const std::string& node) {
    if (record.is_active() || record.state == BuildState::removed ||
        (record.state == BuildState::published && !record.proofs.empty()))
        return;
    record.state = BuildState::published;
    record.failed_job.reset();
    record.detail = "proved on " + node;
    record.save();
    site.log_change("proved " + record.module() + " on " + node);
}

/// An attempt that was deleted while its proof ran has none.
std::map<std::string, Verdict> verdicts_by_attempt(const std::vector<const Proof*>& proofs) {
    std::map<std::string, Verdict> verdicts;
    for (const auto* proof : proofs) {
        if (fs::exists(fs::path(proof->attempt) / "build.json"))
            verdicts[proof->attempt].proofs.push_back(proof);
    }
    return verdicts;
}

}  // namespace

void apply_verdicts(const Site& site, const Round& round, const std::vector<const Proof*>& news) {
    auto verdicts = verdicts_by_attempt(news);
    if (verdicts.empty()) return;
    auto catalog = site.catalog();
    bool changes_index = false;
    Builds on_new_files;
    for (auto& [attempt, verdict] : verdicts) {
        const FileLock lock(BuildRecord::load(attempt).lock_file());
        auto record = BuildRecord::load(attempt);
        auto state = ProofState::of(record);
        verdict.entry = record.entry;
        for (const auto* proof : verdict.proofs) note_proof(site, *proof, state);
        verdict.accepts_base = round.bases.contains(attempt) && has_all_verdicts(round, attempt);
        if (verdict.accepts_base && !round.bases.at(attempt).empty()) {
            if (state.base) site.log_change("proved the changed environment of " + record.module());
            state.base = round.bases.at(attempt);
            on_new_files.push_back(&verdict.entry);
        }
        state.save(record);
        for (auto& build : catalog.builds) changes_index = verdict.apply_to(build) || changes_index;
        const auto* served = catalog.find(record.entry.name);
        const auto& passed_on = verdict.proofs.back()->passed_on;
        if (passed_on && served != nullptr && served->has_the_files_of(record.entry) &&
            served->withdrawn_from.empty())
            clear_record(site, record, *passed_on);
    }
    if (changes_index) {
        change_published(site, [&](Catalog& latest) {
            for (auto& build : latest.builds) {
                for (const auto& entry : verdicts) entry.second.apply_to(build);
            }
        });
    }
    update_bundles(site, on_new_files);
}

}  // namespace tfhpc
