#pragma once

#include <set>

#include "scheduler/cluster.hpp"
#include "scheduler/job_shape.hpp"
#include "support/error.hpp"

// Whether a partition could ever start a job, however long it waits.
namespace tfhpc {

/// How far a partition gets with a job. The better compares greater.
struct Admission {
    /// In the order in which they are tried.
    enum class Lack { gpus, module, cpus, memory, nodes, time, nothing };

    Lack lack = Lack::nothing;
    std::int64_t most = 0;  ///< what it offers of that; with no lack, its fitting nodes

    bool operator<(const Admission& other) const {
        return std::pair(lack, most) < std::pair(other.lack, other.most);
    }
};

/// `able` are the nodes on which the job's module runs.
Admission admit(const JobShape& shape, const Partition& partition, const Cluster& cluster,
                const std::set<std::string>& able);

/// For a lack of anything but the module. `where` is empty, or like " in partition gpu".
InputError explain_lack(const Admission& admission, const JobShape& shape,
                        const std::string& module, const std::string& where);

}  // namespace tfhpc
