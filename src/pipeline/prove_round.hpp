#pragma once

#include "pipeline/imported_base.hpp"
#include "pipeline/step.hpp"

// The jobs of one `tfhpc prove`. They leave the builds' own records alone, since a build stays
// published while it is proved again.
namespace tfhpc {

enum class ProofResult { waiting, passed, failed, unproved };

const char* name_of(ProofResult result);

/// One build's proof, for some nodes of one kind. A node can be sick alone, so it takes failures on
/// two to condemn the others.
struct Proof {
    std::string build;
    std::string attempt;     ///< its directory
    std::string nodes;       ///< a host list of those that it stands for
    std::string candidates;  ///< a host list of those that may yet run it
    std::string silent;  ///< a host list of those that missed the survey; no pass speaks for them
    bool uses_gpu = false;

    ProofResult result = ProofResult::waiting;
    std::string detail{};  ///< what it waits for, why it has no verdict, or the proof's last words
    std::optional<std::string> passed_on{};
    std::map<std::string, std::string> failures{};  ///< by node: "exited with status 1 on n3: ..."
    std::optional<std::string> failed_log{};

    Strings jobs{};                   ///< the names of its jobs' files in the attempt
    std::optional<std::string> id{};  ///< of the last, until that has ended

    /// The nodes that the build is to be withdrawn from.
    [[nodiscard]] Strings losers() const;
    /// The nodes that it has proved the build for.
    [[nodiscard]] Strings winners() const;
};

/// Stored as work/proofs/N/round.json.
struct Round {
    fs::path directory;  ///< not stored
    SchedulerKind scheduler = SchedulerKind::local;
    std::int64_t user = 0;
    std::int64_t wait_seconds = 0;  ///< it gives up when no proof has ended for this long
    std::int64_t last_progress = 0;
    std::string step_nodes;  ///< a host list for step jobs; empty if a command takes the steps
    std::vector<Proof> proofs;
    /// By attempt, the imported bases that count as proved once its proofs have all had a verdict.
    /// One that has not changed is empty.
    std::map<std::string, BaseContents> bases;

    [[nodiscard]] bool is_active() const {
        return contains(mapped(proofs, &Proof::result), ProofResult::waiting);
    }
};

/// Stores a new round, and deletes the files of old ones. Queues no job.
void open_round(const Site& site, Round& round);

bool is_round(const fs::path& directory);

/// Reads the results that have arrived, withdraws and restores builds by them, and queues further
/// jobs. It is locked and safe to repeat. With `give_up`, that is why all the rest are cancelled.
Round advance_round(const Site& site, const fs::path& directory, StepTaker taker,
                    const std::optional<std::string>& give_up = {});

/// Takes a step of each round that this user may write in. One that fails gives only a warning.
void advance_rounds(const Site& site);

}  // namespace tfhpc
