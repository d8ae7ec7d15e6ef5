#pragma once

#include <map>

#include "model/groups.hpp"

// Compile where it can run, prove where it will run.
namespace tfhpc {

std::optional<Version> oldest_glibc(const std::vector<Node>& nodes);

/// A made-up node that has just what a target requires.
Node least_node_of(const Target& target, const std::optional<Version>& glibc);

/// Keeps one Node for each kind, so that kinds compare by their addresses.
class Kinds {
public:
    /// All of a node that a proof can depend on: its CPU's features, its system, its sorts of GPU
    /// and their driver. It has no name.
    const Node* of(const Node& node);

private:
    std::map<std::string, Node> known_;
};

struct BuildPlace {
    Strings best;
    Strings others{};  ///< for when the scheduler refuses the job on those
};

/// Where to compile: TensorFlow's build runs its own output, so on a node that can run it. Among
/// those, the `named` ones if the site names any, else the most capable with a glibc no newer than
/// `glibc_limit`. Compiling needs no GPU, so nodes without one come first. Throws Error if there is
/// none.
BuildPlace place_build(const Requirements& needs, const std::optional<Version>& glibc_limit,
                       const std::vector<Node>& nodes, const Strings& named);

/// The nodes that a target is for: those of its CPU class, with GPUs that it serves if it has any.
std::vector<Node> own_nodes(const Target& target, const std::vector<Node>& nodes,
                            const GroupPolicy& policy);

/// Where to prove: one set of nodes for each level and operating system among the target's own, and
/// for each GPU and driver. A target with no nodes of its own is proved on the least capable that
/// can run it. Empty if none can.
std::vector<Strings> place_proofs(const Target& target, const Requirements& needs,
                                  const std::vector<Node>& nodes, const GroupPolicy& policy);

/// Where to prove a build that is meant for the nodes `own`, whatever their groups.
std::vector<Strings> place_proofs(const Target& target, const Requirements& needs,
                                  const std::vector<Node>& nodes, const std::vector<Node>& own,
                                  const IsaTable& isa);

}  // namespace tfhpc
