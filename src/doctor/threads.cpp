#include "doctor/threads.hpp"

#include "launcher/threads.hpp"
#include "site/packages.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

/// What the system's profile gives a user who has no files of their own.
Environment profile_variables() {
    const Invocation shell{{"/bin/bash", "-c", "source /etc/profile &>/dev/null; /usr/bin/env -0"},
                           Environment({{"PATH", "/usr/bin:/bin"}, {"HOME", "/nonexistent"}})};
    Environment environment;
    for (const auto& entry : split(run_program(shell, {}, std::chrono::seconds(30)).output, '\0')) {
        if (const auto at = entry.find('='); at != std::string::npos)
            environment.set(entry.substr(0, at), entry.substr(at + 1));
    }
    return environment;
}

}  // namespace

Diagnoses check_threads(const Site& site) {
    const auto& policy = site.config.threads;
    const auto file = site.layout.config_file().string();
    const auto edit = command_to_edit_settings(site);
    const Workload workload{.packages = mapped(Packages(site.resources).all(), &Package::threads)};
    const auto plan = plan_threads(workload, policy, profile_variables());
    Strings managed;
    Strings in_profile;
    for (const auto& [name, source] : plan.sources) {
        managed.push_back(name);
        if (source == ThreadPlan::Source::user)
            in_profile.push_back(name + '=' + plan.variables.at(name));
    }

    Diagnoses found;
    for (const auto& entry : policy.profile_sets) {
        const auto name = entry.substr(0, entry.find('='));
        if (contains(managed, name)) continue;
        found.push_back(configuration_diagnosis(
            site.layout, Error(file + ": threads.profile_sets: tfhpc does not set " + name,
                               suggest(name, managed, "variables"))));
    }
    if (!in_profile.empty()) {
        found.push_back({"profile-threads",
                         "the system's profile sets " + in_words(in_profile) +
                             " for everyone, which counts as each user's wish, whatever CPUs a job "
                             "has. If it is only a default, list it in threads.profile_sets",
                         edit, false});
    }
    const auto here = policy.login_cpus ? site.node(short_host_name()) : std::nullopt;
    if (here && !here->partitions.empty()) {
        found.push_back({"login-cpus",
                         "threads.login_cpus does not apply to " + here->name +
                             ", which runs the jobs of " + in_words(here->partitions),
                         edit,
                         false,
                         "",
                         {here->name}});
    }
    return found;
}

}  // namespace tfhpc
