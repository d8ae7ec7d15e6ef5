#pragma once

#include "launcher/budget.hpp"
#include "launcher/options.hpp"
#include "launcher/selection.hpp"
#include "launcher/threads.hpp"
#include "launcher/workers.hpp"

namespace tfhpc {

/// Holds what has been said, so that a job's children do not repeat it.
constexpr const char* said_variable = "TFHPC_SAID";

/// All that the launcher works out for one process.
struct Decision {
    Selections builds;
    CpuBudget budget;
    ThreadPlan threads;
    WorkerPlan worker{};

    [[nodiscard]] Strings names() const;
    [[nodiscard]] Strings warnings() const;
    /// The warnings, and in a job one line that names the builds and the counts, unless said
    /// before.
    [[nodiscard]] std::string news(const Environment& environment) const;
};

Decision decide(const LauncherOptions& options, const Environment& environment);

}  // namespace tfhpc
