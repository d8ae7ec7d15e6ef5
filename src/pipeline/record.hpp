#pragma once

#include "site/site.hpp"

namespace tfhpc {

enum class BuildState {
    building,
    proving,
    published,
    unproved,
    failed,
    cancelled,
    removed,
    rehearsed
};

const char* name_of(BuildState state);

/// A rehearsal is recorded as a build of its own, so that it never hides or cancels the real one.
BuildName rehearsal_of(BuildName name);

/// One job of a build. Its files in the build's directory are NAME.sh, NAME.log and NAME.result.
struct BuildJob {
    std::string name;  ///< build, proof-1
    Strings nodes;     ///< any one of these
    int cpus = 1;
    std::int64_t memory_mib = 0;
    std::int64_t minutes = 0;
    int gpus = 0;
    int tries = 0;
    std::optional<std::string> id{};  ///< once it is queued
    /// The id of the job that takes the next step after this one.
    std::optional<std::string> step_job{};
    std::optional<std::string> passed_on{};  ///< the node on which it succeeded
    std::optional<std::string> last_line{};  ///< the last line of its log, once it has passed
    std::optional<std::int64_t> user{};      ///< the id of the admin who queued it
    Strings other_nodes{};  ///< these would do too, if Slurm refuses the job on `nodes`
};

/// What a job wrote about itself as it ended.
struct JobResult {
    int status = 0;
    std::string node;

    /// Whether it was ended from outside, as at its time limit.
    [[nodiscard]] bool was_killed() const;
    /// "exited with status 1 on n3"
    [[nodiscard]] std::string text() const;
};

/// One attempt at one build: its plan, and how far it has come. Stored as build.json.
struct BuildRecord {
    fs::path directory;       ///< builds/PACKAGE/VERSION-TARGET/ATTEMPT; not stored
    PublishedBuild entry;     ///< what publishing adds to the index
    std::string fingerprint;  ///< a checksum of all that decides its files
    std::map<std::string, std::string> provenance;
    SchedulerKind scheduler = SchedulerKind::local;  ///< fixed, whatever site.toml says later
    std::optional<Version> glibc_limit;              ///< the oldest among the nodes that it is for
    std::optional<std::string> work;  ///< where its jobs write, if not in `directory`
    bool publish_unproved = false;
    bool proves_anew = false;  ///< of a plan; not stored
    bool can_resume = false;
    std::optional<std::string> tools_checksum;  ///< of the tools and the base; names its cache
    Strings features;    ///< the recipe's features that are on, for the proof
    Strings overridden;  ///< the refusals that --force or --isa overrode
    /// The builds that describe its environment as it was before a change. They go as it ends.
    Strings outdated;

    BuildState state = BuildState::building;
    std::string detail;                     ///< what it waits for, or why it ended
    std::optional<std::string> failed_job;  ///< whose log tells more
    std::optional<BuildJob> build;          ///< only where it is compiled
    std::vector<BuildJob> proofs;

    [[nodiscard]] std::string module() const { return entry.name.module(); }
    [[nodiscard]] bool is_active() const {
        return state == BuildState::building || state == BuildState::proving;
    }
    [[nodiscard]] bool has_succeeded() const {
        return state == BuildState::published || state == BuildState::rehearsed;
    }
    [[nodiscard]] bool is_rehearsal() const {
        return module() == rehearsal_of(entry.name).module();
    }
    [[nodiscard]] bool has_failed_a_proof() const {
        return failed_job && (!build || failed_job != build->name);
    }
    /// The file of its wheel, once that is checked.
    [[nodiscard]] std::optional<fs::path> wheel() const;
    /// The build job, then the proofs.
    [[nodiscard]] std::vector<BuildJob> jobs() const;
    [[nodiscard]] std::optional<JobResult> result_of(const BuildJob& job) const;

    [[nodiscard]] fs::path file(const std::string& job, const char* extension) const {
        return directory / (job + extension);
    }
    /// A file that a job writes. One that is written in `work` moves here as the attempt ends.
    [[nodiscard]] fs::path output(const std::string& job, const char* extension) const;
    [[nodiscard]] fs::path wheel_directory() const { return directory / "wheel"; }
    [[nodiscard]] fs::path library() const { return directory / "lib"; }
    /// The exact packages of its base, if that is one of conda's.
    [[nodiscard]] fs::path package_list() const { return directory / "packages.txt"; }
    /// The compile cache. Bazel notices changed sources and flags, but not a changed compiler, so
    /// the attempts that share a cache are those with the same tools.
    [[nodiscard]] fs::path cache() const {
        return fs::path(work.value_or(directory)).parent_path() /
               ("cache-" + tools_checksum.value_or(fingerprint).substr(0, 12));
    }
    [[nodiscard]] fs::path lock_file() const { return directory / ".lock"; }

    static BuildRecord load(const fs::path& directory);
    void save() const;
};

/// The directory that holds all attempts at a build.
fs::path attempts_directory(const SiteLayout& site, const BuildName& name);

/// Where the next attempt goes.
fs::path next_attempt(const fs::path& attempts);

/// The attempts in such a directory, oldest first. A damaged record is reported and passed over.
std::vector<BuildRecord> load_attempts(const fs::path& attempts);

/// As `load_attempts`, for a caller that will change them. Throws if a later release wrote any.
std::vector<BuildRecord> attempts_to_change(const fs::path& attempts);

/// The one among the attempts at a build whose files the index serves, or null.
BuildRecord* served_attempt(std::vector<BuildRecord>& attempts, const Catalog& catalog);

bool has_newer_record(const fs::path& attempt);

/// Deletes the attempts that were removed or never got a record, unless a job may still use their
/// files.
void remove_stray_attempts(const fs::path& attempts, const SiteLayout& site,
                           const Catalog& catalog);

/// The latest attempt at each build of a site.
std::vector<BuildRecord> latest_attempts(const SiteLayout& site);

/// The latest attempt at the build with this module name or alias. Throws InputError.
BuildRecord find_build(const Site& site, const std::string& module);

/// As `find_build`, but the published attempt comes before a later one that has not got so far.
BuildRecord find_served_build(const Site& site, const std::string& module);

}  // namespace tfhpc
