#pragma once

#include "pipeline/prove_round.hpp"

namespace tfhpc {

/// Writes what these proofs of a round have just shown into their attempts, and then withdraws and
/// restores their builds in one change of the index. Safe to repeat.
void apply_verdicts(const Site& site, const Round& round, const std::vector<const Proof*>& news);

}  // namespace tfhpc
