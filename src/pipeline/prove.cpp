#include "pipeline/prove.hpp"

#include "model/node_changes.hpp"
#include "pipeline/from_import.hpp"
#include "pipeline/proof_state.hpp"
#include "pipeline/removal.hpp"
#include "site/reach.hpp"
#include "support/console.hpp"
#include "support/file_lock.hpp"
#include "support/hostlist.hpp"
#include "support/interrupt.hpp"
#include "support/system.hpp"
#include "support/units.hpp"

namespace tfhpc {
namespace {

std::int64_t seconds_to_wait(const ProveRequest& request) {
    constexpr std::int64_t hour = 3600;
    if (!request.wait) return request.no_wait ? 24 * hour : hour;
    if (const auto seconds = parse_seconds(*request.wait)) return *seconds;
    throw InputError("--wait '" + *request.wait + "' cannot be read",
                     "Write it like 30s, 10m or 2h.");
}

/// From cron, a file system that is not mounted must not pass for a site where all is well.
void require_an_index(const Site& site) {
    if (fs::exists(site.layout.index_file())) return;
    throw InputError("nothing has been published in " + site.layout.root.string(),
                     "Check that its file system is mounted, and check --site or TFHPC_SITE.");
}

Strings resolved(const Catalog& catalog, const Strings& names) {
    return mapped(names, [&](const auto& name) { return catalog.resolve(name); });
}

std::vector<PublishedBuild> builds_named(const Catalog& catalog, const Strings& modules) {
    auto builds = filtered(catalog.builds, [&](const PublishedBuild& build) {
        return modules.empty() || has_any_of(build.name.modules(), modules);
    });
    std::ranges::sort(builds, natural_less, [](const auto& build) { return build.name.module(); });
    return builds;
}

class Prover {
public:
    Prover(const Site& site, const ProveRequest& request) : site_(site), request_(request) {
        round_.wait_seconds = seconds_to_wait(request);
    }

    ProveReport run() {
        require_an_index(site_);
        const auto modules = resolved(site_.catalog(), request_.modules);
        advance_rounds(site_);  // so that no older result arrives after ours
        remove_what_is_due(site_);
        if (builds_named(site_.catalog(), modules).empty()) return {};
        look_at_nodes();
        const InterruptGuard guard;
        for (const auto& build : builds_named(site_.catalog(), modules)) plan(build);
        run_round();
        report_.shifts = shifts_of(site_, subjects_, round_.proofs);
        list_unreached();
        report_.proofs = round_.proofs;
        return report_;
    }

private:
    void look_at_nodes() {
        // The survey's jobs are short, and a node that is too busy for them can still be proved.
        const bool is_sooner = round_.wait_seconds < site_.config.survey.wait_seconds;
        found_ =
            survey_again(site_, request_.nodes, is_sooner ? request_.wait : std::nullopt, kinds_);
        round_.scheduler = found_.scheduler;
        for (const auto& node : found_.nodes) {
            if (node.kind == node.earlier_kind) continue;
            if (const auto changes = changes_between(*node.earlier_kind, *node.kind, site_.policy);
                !changes.empty())
                report_.updated[changes].push_back(node.name);
        }
    }

    std::vector<Cohort> cohorts_for(const PublishedBuild& build, const ProofState& state) {
        std::map<std::string, const Node*> judged;
        for (const auto& stored : state.kinds) {
            const auto* kind = kinds_.of(stored);
            for (const auto& name : expand_hostlist(stored.name)) judged[name] = kind;
        }
        const std::set withdrawn(build.withdrawn_from.begin(), build.withdrawn_from.end());
        std::vector<Cohort> cohorts;
        for (const auto& node : found_.nodes) {
            const Cohort own{node.kind,
                             judged.contains(node.name) ? judged[node.name] : node.earlier_kind,
                             withdrawn.contains(node.name)};
            const auto same = std::ranges::find_if(cohorts, [&](const Cohort& one) {
                return one.kind == own.kind && one.judged_as == own.judged_as &&
                       one.was_withdrawn == own.was_withdrawn;
            });
            (same != cohorts.end() ? *same : cohorts.emplace_back(own)).members.push_back(&node);
        }
        return cohorts;
    }

    void remark(const PublishedBuild& build, const std::string& text, bool is_problem = true) {
        report_.remarks.push_back({build.name.module(), text, is_problem});
    }

    void plan(const PublishedBuild& build) {
        const auto record = record_of(site_, build);
        if (!record)
            return remark(build, "its record is lost; `tfhpc doctor` tells how to mend it");
        const auto state = ProofState::of(*record);
        const auto& subject = subjects_.emplace_back(Subject{build, cohorts_for(build, state)});
        note_nodes_ruled_out(subject, *record);
        const bool is_named = !request_.modules.empty();
        if (read_start(record->directory / "proof.py", 1).value_or("").empty())
            return remark(build, "it was published without a proof to run", is_named);
        const auto first = round_.proofs.size();
        plan_proofs_of(subject, *record, state);
        if (round_.proofs.size() == first)
            return remark(build, "no node in reach can run it", is_named && !request_.nodes);
        if (!site_.layout.owns(build.base.prefix)) look_at_base(build, *record, state);
    }

    /// No proof runs where the survey rules the build out, so that is noted at once.
    static void note_nodes_ruled_out(const Subject& subject, const BuildRecord& record) {
        for (const auto& cohort : subject.cohorts) {
            if (cohort.kind == cohort.judged_as || use_of(subject.build, *cohort.kind) != Use::none)
                continue;
            const FileLock lock(record.lock_file());
            auto state = ProofState::of(record);
            state.note_kind(*cohort.kind, mapped(cohort.members, &NodeToProve::name));
            state.save(record);
        }
    }

    /// A node on which the proof itself has failed must pass it itself. The others stand or fall
    /// with their kind.
    void plan_proofs_of(const Subject& subject, const BuildRecord& record,
                        const ProofState& state) {
        std::vector<std::vector<const NodeToProve*>> sets;
        std::map<const Node*, std::size_t> set_of_kind;
        for (const auto& cohort : subject.cohorts) {
            if (use_of(subject.build, *cohort.kind) == Use::none) continue;
            for (const auto* node : cohort.members) {
                if (cohort.was_withdrawn && state.failures.contains(node->name)) {
                    // It may well have been drained for that, and the build is withdrawn there.
                    if (node->takes_jobs || request_.nodes) sets.push_back({node});
                    continue;
                }
                const auto [at, is_new] = set_of_kind.try_emplace(node->kind, sets.size());
                (is_new ? sets.emplace_back() : sets[at->second]).push_back(node);
            }
        }
        for (const auto& nodes : sets) {
            auto able = filtered(nodes, [](auto* node) { return node->why_unreached.empty(); });
            if (able.empty()) able = filtered(nodes, &NodeToProve::takes_jobs);
            auto& proof = round_.proofs.emplace_back(
                Proof{record.module(), record.directory,
                      compress_hostlist(mapped(nodes, &NodeToProve::name)),
                      compress_hostlist(mapped(able, &NodeToProve::name)),
                      compress_hostlist(
                          mapped(filtered(nodes, &NodeToProve::is_silent), &NodeToProve::name)),
                      use_of(subject.build, *nodes[0]->kind) == Use::gpu});
            if (!able.empty()) continue;
            proof.result = ProofResult::unproved;
            proof.detail = "no node of its kind takes jobs";
        }
    }

    void look_at_base(const PublishedBuild& build, const BuildRecord& record,
                      const ProofState& state) {
        const auto& base = build.base;
        const auto [contents, is_new] = contents_.try_emplace(base.site_packages);
        if (is_new) contents->second = contents_of(base);
        const auto change = change_in_base(record, contents->second);
        if (!change) {
            round_.bases[record.directory] = state.base ? BaseContents{} : contents->second;
        } else if (!modified_at(base.python)) {
            remark(build, *change);
        } else if (const auto why = why_misnamed(site_, record)) {
            remark(build, *change + ": " + *why);
        } else {
            remark(build, *change, false);
            if (!request_.nodes) round_.bases[record.directory] = contents->second;
        }
    }

    /// Where the results are read if nobody waits for them.
    [[nodiscard]] Strings nodes_for_step_jobs() const {
        if (!request_.no_wait || site_.work_for(site_.layout.work())) return {};
        if (!site_.config.build.nodes.empty()) return site_.config.build.nodes;
        return mapped(filtered(found_.nodes,
                               [](const NodeToProve& node) {
                                   return node.takes_jobs &&
                                          node.kind->arch == machine_architecture();
                               }),
                      &NodeToProve::name);
    }

    void step() {
        const auto give_up = InterruptGuard::received() != 0
                                 ? std::optional<std::string>("interrupted")
                                 : std::nullopt;
        const auto before = round_.proofs;
        round_ = advance_round(site_, round_.directory, StepTaker::waiting_command, give_up);
        for (std::size_t i = 0; i < before.size(); ++i) {
            const auto& proof = round_.proofs[i];
            if (proof.result == before[i].result && proof.detail == before[i].detail) continue;
            const bool is_waiting = proof.result == ProofResult::waiting;
            report_progress(proof.build + " for " + short_hostlist(expand_hostlist(proof.nodes)) +
                            ": " + (is_waiting ? proof.detail : name_of(proof.result)));
        }
    }

    void run_round() {
        if (!round_.is_active()) return;
        round_.step_nodes = compress_hostlist(nodes_for_step_jobs());
        report_.needs_a_command = round_.step_nodes.empty();
        open_round(site_, round_);
        const auto start = std::chrono::steady_clock::now();
        step();
        for (bool warned = false; round_.is_active() && !request_.no_wait;) {
            InterruptGuard::pause(polling_interval(std::chrono::steady_clock::now() - start));
            try {
                step();
                warned = false;
            } catch (const SchedulerUnreachable& error) {
                if (!std::exchange(warned, true))
                    report_warning(std::string(error.what()) + "; still waiting");
            }
        }
    }

    /// A node that was too busy for the survey may have run a proof since.
    void list_unreached() {
        std::set<std::string> ran;
        for (const auto& proof : round_.proofs) {
            if (proof.passed_on) ran.insert(*proof.passed_on);
            for (const auto& failure : proof.failures) ran.insert(failure.first);
        }
        for (const auto& node : found_.nodes) {
            if (node.why_unreached.empty() || ran.contains(node.name)) continue;
            report_.unreached[node.why_unreached].push_back(node.name);
            report_.lacks_named_nodes = request_.nodes.has_value();
        }
        report_.unreached.merge(found_.left_out);
    }

    const Site& site_;
    const ProveRequest& request_;
    Kinds kinds_;
    NodesToProve found_{};
    std::vector<Subject> subjects_;
    std::map<std::string, BaseContents> contents_;  ///< by site-packages
    Round round_;
    ProveReport report_;
};

}  // namespace

bool ProveReport::is_well() const {
    const auto is_bad = [](const Proof& proof) {
        return proof.result == ProofResult::unproved || !proof.failures.empty();
    };
    return !lacks_named_nodes && std::ranges::none_of(proofs, is_bad) &&
           std::ranges::none_of(remarks, &BuildRemark::is_problem) &&
           !contains(mapped(shifts, &Shift::way), Shift::Way::lost);
}

ProveReport prove_again(const Site& site, const ProveRequest& request) {
    return Prover(site, request).run();
}

}  // namespace tfhpc
