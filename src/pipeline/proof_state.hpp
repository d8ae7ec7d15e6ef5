#pragma once

#include "pipeline/imported_base.hpp"
#include "pipeline/record.hpp"

// What a published build's proofs have shown, and whether that still holds.
namespace tfhpc {

/// When a proof of the build last passed, in Unix time. Nothing if none ever has.
std::optional<std::int64_t> last_proof(const Site& site, const PublishedBuild& build);

/// If the build's base is not tfhpc's own, and has changed or moved since the last proof, a clause
/// that says how: "the environment /apps/tf has changed since its proof (new: ...)". It looks at
/// the size and time of each file, once for each base in a process.
std::optional<std::string> change_in_base(const Site& site, const PublishedBuild& build);

/// Why the build is withdrawn from some nodes: "its proof exited with status 1 on n3: ...".
std::optional<std::string> why_withdrawn(const Site& site, const PublishedBuild& build);

/// The attempt whose files the index serves as this build, unless its record is lost.
std::optional<BuildRecord> record_of(const Site& site, const PublishedBuild& build);

/// What the proofs of an attempt have shown. Stored as proved.json, under the attempt's lock.
struct ProofState {
    std::optional<std::int64_t> time;           ///< when one last passed
    std::optional<BaseContents> base;           ///< as it was proved; only if it is not tfhpc's own
    std::optional<BaseContents> base_to_prove;  ///< as it was when the attempt's proofs were queued
    std::vector<Node> kinds;  ///< as nodes were when last judged; each is named by a host list
    std::map<std::string, std::string> failures;  ///< by the node on which the proof itself failed

    /// An earlier release stored none, so its attempt gets the time of its proofs' results.
    static ProofState of(const BuildRecord& record);
    void save(const BuildRecord& record) const;

    /// Notes that the nodes are now of this kind.
    void note_kind(const Node& kind, const Strings& nodes);
};

/// Notes that all the attempt's own proofs have passed, and returns the build to publish. It stays
/// withdrawn from the nodes for which they did not stand.
PublishedBuild accept_proofs(const Site& site, BuildRecord& record);

void warn_if_withdrawn(const Site& site, const PublishedBuild& build);

/// `change_in_base`, for the base of an attempt that has these contents now.
std::optional<std::string> change_in_base(const BuildRecord& record, const BaseContents& now);

}  // namespace tfhpc
