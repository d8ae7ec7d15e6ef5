#pragma once

#include "pipeline/placement.hpp"
#include "site/site.hpp"

namespace tfhpc {

/// A node that a `tfhpc prove` is about.
struct NodeToProve {
    std::string name;
    Strings partitions;
    const Node* kind;             ///< as it is now, or as last seen if it was not reached
    const Node* earlier_kind;     ///< as the site had it on record
    std::string why_unreached{};  ///< why it was not surveyed again; empty if it was
    bool takes_jobs = true;
    bool is_silent = false;  ///< the survey tried it in vain, and did not just leave it alone
};

struct NodesToProve {
    SchedulerKind scheduler;
    std::vector<NodeToProve> nodes{};
    std::map<std::string, Strings> left_out{};  ///< those that no proof stands for, by the reason
};

/// Surveys the site's nodes again, or those of a host list, since an update leaves their records
/// stale. `wait` is as for `tfhpc survey`. Throws InputError for a node that cannot be proved.
NodesToProve survey_again(const Site& site, const std::optional<std::string>& hostlist,
                          const std::optional<std::string>& wait, Kinds& kinds);

}  // namespace tfhpc
