#pragma once

#include "pipeline/attempt.hpp"
#include "pipeline/scripts.hpp"

namespace tfhpc {

/// The reasons why a build is not started. --force overrides them.
class Refusals : public Error {
public:
    explicit Refusals(std::vector<Error> all) : Error(all.at(0)), all_(std::move(all)) {}
    [[nodiscard]] const std::vector<Error>& all() const { return all_; }

private:
    std::vector<Error> all_;
};

struct BuildOptions {
    bool force = false;
    Publishing publishing{};
    bool rehearse = false;  ///< stop before the long compile, and publish nothing
};

BuildName build_name(const Recipe& recipe);

/// The facts and the scripts of the jobs that would build a recipe, as one text that a shell can
/// parse. Downloads nothing, and probes only tools that the site provides. Throws Refusals.
std::string preview_build(const Site& site, const Recipe& recipe, const BuildOptions& options);

/// Fetches what the build needs and opens its attempt. Throws Error, before anything is queued, if
/// it cannot be built.
Attempt start_build(const Site& site, const Inventory& inventory, const Recipe& recipe,
                    const BuildOptions& options);

/// Downloads all that the build needs into the site, including what Bazel itself would
/// download. Then shows that Bazel needs no more, by running it again without a network.
BuildInputs fetch_for_build(const Site& site, const Recipe& recipe);

}  // namespace tfhpc
