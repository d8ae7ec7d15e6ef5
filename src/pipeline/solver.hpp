#pragma once

#include "pipeline/solution.hpp"
#include "site/site.hpp"

namespace tfhpc {

/// The virtual packages that the solver is given, in place of those of the machine that it runs on.
struct Machine {
    std::string platform;
    std::string archspec;
    Version glibc;
    std::optional<Version> cuda{};  ///< the newest that the driver and the GPUs take

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison's 0 for a pointer
    auto operator<=>(const Machine&) const = default;
};

struct Answer {
    std::optional<Solution> solution;
    std::string why_not{};  ///< in the solver's words
};

/// The channel gave no answer.
struct ChannelUnreachable : Error {
    using Error::Error;
};

/// Asks micromamba about a channel. Installs nothing, and writes nothing in the site.
class Solver {
public:
    /// Solves in the site's channel.
    explicit Solver(const Site& site);
    /// Solves among these packages alone, which needs no network.
    Solver(const Site& site, const Solution& fetched);

    /// Each build of a package. Throws ChannelUnreachable.
    const std::vector<CondaPackage>& search(const std::string& platform, const std::string& name);

    /// `pins` limit the versions of packages without asking for them. Throws ChannelUnreachable,
    /// and InputError for a spec that cannot be read.
    const Answer& solve(const Machine& machine, const Strings& specs, const Strings& pins = {});

private:
    Json ask(Strings arguments, const std::string& platform, const Environment& environment) const;

    Environment environment_;
    fs::path program_;
    std::string channel_;
    TemporaryDirectory scratch_;
    std::map<std::string, std::string> urls_;  ///< of the fetched packages, by their checksums
    std::map<Strings, std::vector<CondaPackage>> searches_;
    std::map<std::tuple<Machine, Strings, Strings>, Answer> answers_;
};

/// Where the site's channel has its platforms' folders. Needs no network.
std::string channel_url(const Site& site);

/// micromamba, or mamba, which takes the same options. Throws Error if neither is on PATH.
fs::path mamba_program(const Environment& environment);

}  // namespace tfhpc
