#pragma once

#include "pipeline/prove_nodes.hpp"
#include "pipeline/prove_round.hpp"

// Who has lost or regained what, by a new survey or by a proof.
namespace tfhpc {

/// What a kind of node can do with a build, as far as its survey tells.
enum class Use { none, cpu, gpu };

Use use_of(const PublishedBuild& build, const Node& kind);

/// Nodes that one build has treated alike so far.
struct Cohort {
    const Node* kind;
    const Node* judged_as;  ///< their kind when the build was last proved there, or ruled out
    bool was_withdrawn;
    std::vector<const NodeToProve*> members{};
};

/// One published build, as it stood before the proofs.
struct Subject {
    PublishedBuild build;
    std::vector<Cohort> cohorts{};
};

/// What some nodes, all for one reason, have lost or regained of one build.
struct Shift {
    enum class Way { lost, still_without, regained };

    Way way;
    std::string build;
    bool is_of_gpus = false;  ///< the nodes have the build all along, for their CPUs
    Strings modules{};        ///< the names that give them this build, when they have it
    std::optional<std::string> instead{};  ///< what its version gives them now, after a loss
    Strings changes{};                     ///< to the nodes, as in "glibc: 2.17 -> 2.28"
    std::string why{};
    std::optional<std::string> log{};
    Strings nodes{};
    Strings partitions{};
};

/// Compares the subjects with what the site serves now, after these proofs.
std::vector<Shift> shifts_of(const Site& site, const std::vector<Subject>& subjects,
                             const std::vector<Proof>& proofs);

}  // namespace tfhpc
