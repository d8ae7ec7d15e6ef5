#pragma once

#include "survey/probe_jobs.hpp"
#include "survey/recording_files.hpp"

namespace tfhpc {

/// The options of `tfhpc survey`, as they were typed.
struct SurveyRequest {
    std::optional<std::string> partition{};
    bool no_save = false;

    // For a cluster.
    std::optional<std::string> nodes{}, wait{};
    bool sample = false;
    bool refresh = false;

    // For one machine.
    RecordingFiles files{};
    std::optional<std::string> name{}, glibc{}, record{};

    /// The recordings of another machine are saved only under a name.
    [[nodiscard]] bool saves() const { return !no_save && (name || !files.any()); }
};

struct SurveyedNode {
    Node node;
    Strings changes{};  ///< since its last survey
};

struct SurveyResults {
    std::map<std::string, SurveyedNode> nodes{};  ///< by name
    MissedNodes missed{};
    std::vector<Error> faults{};  ///< of the input that could not be read
    bool has_saved = false;
};

/// Saves surveys. When it is destroyed, it logs those that changed a record, in a line for each
/// kind of change.
class SurveySaver {
public:
    explicit SurveySaver(const Site& site) : site_(site) {}
    SurveySaver(const SurveySaver&) = delete;
    SurveySaver& operator=(const SurveySaver&) = delete;
    ~SurveySaver();

    /// Returns the node's file.
    fs::path save(const SurveyedNode& surveyed);

private:
    const Site& site_;
    std::map<Strings, std::set<std::string>> nodes_by_changes_;
};

/// Compares a new survey with the site's record, and takes from the record what the survey could
/// not see.
SurveyedNode compare_with_record(const Site& site, Node node);

/// Surveys this machine, or the request's recordings. The caller saves the result after showing it,
/// so that a site which cannot be written does not hide it.
SurveyedNode survey_one_node(const Site& site, const SurveyRequest& request);

/// Reads and saves files that hold the output of `tfhpc survey --json`.
SurveyResults ingest_surveys(const Site& site, const Strings& files, const SurveyRequest& request);

/// Deletes the records of a host list, and returns their nodes. Throws InputError if it has none.
Strings forget_nodes(const Site& site, const std::string& hostlist);

}  // namespace tfhpc
