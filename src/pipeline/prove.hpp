#pragma once

#include "pipeline/prove_shifts.hpp"

// `tfhpc prove`.
namespace tfhpc {

struct ProveRequest {
    Strings modules;  ///< none for all that are published, hidden ones too
    std::optional<std::string> nodes, wait;
    bool no_wait = false;
};

/// What there is to say of a build beyond its proofs.
struct BuildRemark {
    std::string build;
    std::string text;
    bool is_problem = true;
};

struct ProveReport {
    std::vector<Proof> proofs;
    std::vector<Shift> shifts;
    std::vector<BuildRemark> remarks;
    std::map<Strings, Strings> updated;        ///< nodes, by how they differ from their records
    std::map<std::string, Strings> unreached;  ///< nodes that were not looked at, by the reason
    bool lacks_named_nodes = false;            ///< one of --nodes is among those
    bool needs_a_command = false;  ///< no step job will read the waiting proofs' results

    /// Whether nothing has failed, been lost or been left without a proof.
    [[nodiscard]] bool is_well() const;
};

/// Surveys the nodes again, runs each build's proof on one node of each kind that can get it, and
/// withdraws or restores the build by the result.
ProveReport prove_again(const Site& site, const ProveRequest& request);

}  // namespace tfhpc
