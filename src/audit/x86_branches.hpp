#pragma once

#include <functional>
#include <map>

#include "audit/call_graph.hpp"

namespace tfhpc {

/// Follows the branches inside gates, to tell what they need whatever the CPU answers.
///
/// A branch on the CPU's answer needs what both of its sides need. Any other needs what either
/// does. So a guard excuses its fast path, and excuses nothing if the fallback was compiled with
/// the same flags. It decodes in full, so it is for small files.
class BranchWalker {
public:
    explicit BranchWalker(const CallGraph& graph) : graph_(graph) {}

    /// What calling a function needs on every CPU.
    FeatureMask needs_of_call(std::size_t function);

private:
    const CallGraph& graph_;
    std::map<std::size_t, FeatureMask> known_;
    int depth_ = 0;
};

/// What calling an address needs, or nothing if no function is known to be there.
using CalleeNeeds = std::function<std::optional<FeatureMask>(Address)>;

/// Whether one gate uses a feature whatever the CPU answers, given what its callees need.
bool always_uses(const CallGraph& graph, std::size_t gate, FeatureMask feature,
                 const CalleeNeeds& callees);

}  // namespace tfhpc
