#include "pipeline/prove_shifts.hpp"

#include <tuple>

#include "model/choice.hpp"
#include "model/node_changes.hpp"
#include "site/reach.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

class ShiftFinder {
public:
    ShiftFinder(const Site& site, const std::vector<Proof>& proofs)
        : site_(site),
          proofs_(proofs),
          catalog_(site.catalog()),
          versions_(split_by_version(catalog_)),
          aliases_(catalog_.aliases()) {}

    std::vector<Shift> find(const std::vector<Subject>& subjects) {
        for (const auto& subject : subjects) {
            const auto* now = catalog_.find(subject.build.name);
            if (now != nullptr && now->has_the_files_of(subject.build)) compare(subject, *now);
        }
        return shifts_;
    }

private:
    [[nodiscard]] Strings changes_of(const Node* before, const Node* now) const {
        return before == now ? Strings{} : changes_between(*before, *now, site_.policy);
    }

    /// The names that give such a node this build, if no build is withdrawn from it.
    [[nodiscard]] Strings modules_giving(const PublishedBuild& build, const Node& kind) const {
        const auto& version = versions_.at(build.name.version_module());
        const auto own = filtered(build.name.modules(), [&](const std::string& module) {
            return choose(version, module, kind).build == version.find(build.name);
        });
        auto names = own;
        for (const auto& [alias, module] : aliases_) {
            if (contains(own, module)) names.push_back(alias);
        }
        std::ranges::sort(names, natural_less);
        return names;
    }

    /// What has become of the build on one node, if anything. `proof` is this round's for it.
    [[nodiscard]] std::optional<Shift> shift_of(const Subject& subject, const Cohort& cohort,
                                                const NodeToProve& node, const Proof* proof,
                                                bool is_withdrawn) const {
        const auto& build = subject.build;
        const auto could = use_of(build, *cohort.judged_as);
        const auto can = use_of(build, *cohort.kind);
        const auto had = cohort.was_withdrawn ? Use::none : could;
        const auto has = is_withdrawn ? Use::none : can;
        const bool has_passed = proof != nullptr && proof->passed_on && !is_withdrawn;
        const bool has_failed =
            proof != nullptr && is_withdrawn &&
            (proof->result == ProofResult::failed || proof->failures.contains(node.name));
        if (has >= had && !has_failed && (has == had || !has_passed)) return std::nullopt;
        Shift shift{has < had   ? Shift::Way::lost
                    : has > had ? Shift::Way::regained
                                : Shift::Way::still_without,
                    build.name.module(), had != Use::none && has != Use::none};
        shift.modules = modules_giving(build, could > can ? *cohort.judged_as : *cohort.kind);
        shift.changes = changes_of(cohort.judged_as, cohort.kind);
        if (shift.changes.empty()) shift.changes = changes_of(node.earlier_kind, cohort.kind);
        if (shift.way == Shift::Way::regained) {
            shift.why = "its proof passed on " + *proof->passed_on;
            return shift;
        }
        auto named = *cohort.kind;
        named.name = node.name;
        const auto version = build.name.version_module();
        const auto* other = choose(versions_.at(version), version, named).build;
        if (other != nullptr) shift.instead = other->name.module();
        if (has_failed) {
            const auto own = proof->failures.find(node.name);
            const bool is_alone = proof->result != ProofResult::failed;
            shift.why = "its proof " + (is_alone ? own : proof->failures.begin())->second;
            shift.log = proof->failed_log;
        } else if (const auto verdict = fit(build.needs, named); verdict.is_blocked()) {
            shift.why = "such a node " + verdict.why();
        } else {
            shift.why = is_withdrawn ? "another command has just withdrawn it"
                                     : "such a node has no working GPU";
        }
        return shift;
    }

    /// Joins it to an equal one, from `first` on.
    void add(const Shift& shift, const std::vector<const NodeToProve*>& nodes, std::size_t first) {
        const auto facts = [](const Shift& one) {
            return std::tie(one.way, one.is_of_gpus, one.modules, one.instead, one.changes,
                            one.why);
        };
        while (first < shifts_.size() && facts(shifts_[first]) != facts(shift)) ++first;
        auto& same = first < shifts_.size() ? shifts_[first] : shifts_.emplace_back(shift);
        for (const auto* node : nodes) {
            same.nodes.push_back(node->name);
            for (const auto& partition : node->partitions) add_once(same.partitions, partition);
        }
        std::ranges::sort(same.nodes, natural_less);
        std::ranges::sort(same.partitions, natural_less);
    }

    void compare(const Subject& subject, const PublishedBuild& now) {
        std::map<std::string, const Proof*> proof_for;
        for (const auto& proof : proofs_) {
            if (proof.build != now.name.module()) continue;
            for (const auto& node : expand_hostlist(proof.nodes)) proof_for[node] = &proof;
        }
        const std::set withdrawn(now.withdrawn_from.begin(), now.withdrawn_from.end());
        const auto siblings =
            mapped(versions_.at(now.name.version_module()).builds, [](const auto& one) {
                return std::set(one.withdrawn_from.begin(), one.withdrawn_from.end());
            });
        const auto first = shifts_.size();
        for (const auto& cohort : subject.cohorts) {
            // Thousands of nodes may fare alike, and one of them then answers for all.
            std::map<std::tuple<const Node*, const Proof*, bool, std::vector<bool>>,
                     std::vector<const NodeToProve*>>
                alike;
            for (const auto* node : cohort.members) {
                const bool is_withdrawn = withdrawn.contains(node->name);
                if (cohort.kind == cohort.judged_as && !cohort.was_withdrawn && !is_withdrawn)
                    continue;
                const auto* proof = proof_for[node->name];
                const bool has_failed = proof != nullptr && proof->failures.contains(node->name);
                const auto lacks =
                    mapped(siblings, [&](auto& one) { return one.contains(node->name); });
                alike[{node->earlier_kind, proof, has_failed, lacks}].push_back(node);
            }
            for (const auto& [key, nodes] : alike) {
                const auto shift = shift_of(subject, cohort, *nodes[0], std::get<const Proof*>(key),
                                            withdrawn.contains(nodes[0]->name));
                if (shift) add(*shift, nodes, first);
            }
        }
    }

    const Site& site_;
    const std::vector<Proof>& proofs_;
    Catalog catalog_;
    std::map<std::string, Catalog> versions_;
    std::map<std::string, std::string> aliases_;
    std::vector<Shift> shifts_;
};

}  // namespace

Use use_of(const PublishedBuild& build, const Node& kind) {
    Catalog alone;
    alone.builds.emplace_back(build).withdrawn_from.clear();
    const auto choice = choose(alone, build.name.module(), kind);
    if (choice.build == nullptr) return Use::none;
    return choice.uses_gpus && kind.gpu_status != GpuStatus::broken ? Use::gpu : Use::cpu;
}

std::vector<Shift> shifts_of(const Site& site, const std::vector<Subject>& subjects,
                             const std::vector<Proof>& proofs) {
    return ShiftFinder(site, proofs).find(subjects);
}

}  // namespace tfhpc
