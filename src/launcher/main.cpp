// tfhpc-run: chooses this node's build and thread counts, then becomes the command.
#include <fmt/format.h>

#include <cerrno>
#include <cstring>

#include "launcher/decision.hpp"
#include "support/console.hpp"
#include "support/json.hpp"
#include "support/process.hpp"

namespace tfhpc {
namespace {

constexpr int own_failure = 125;
constexpr int cannot_execute = 126;
constexpr int not_found = 127;

/// The launcher's own files lie in a site's runtime/, or where tfhpc is installed.
fs::path own_directory(const fs::path& launcher, const char* in_site, const char* installed) {
    const auto top = launcher.parent_path().parent_path();
    return top / (top.filename() == "runtime" ? in_site : installed);
}

/// Tells python/sitecustomize.py what to do, as triples of NUL-terminated fields.
void answer_python(const LauncherOptions& options, const fs::path& launcher,
                   const Environment& environment) {
    std::string answer;
    const auto tell = [&](std::string_view kind, std::string_view key, std::string_view value) {
        answer += fmt::format("{1}{0}{2}{0}{3}{0}", '\0', kind, key, value);
    };
    const auto decision = decide(options, environment);
    for (const auto& [name, value] : decision.threads.variables) tell("env", name, value);
    tell("cpus",
         (own_directory(launcher, "libexec", "libexec/tfhpc") / "libtfhpc-cpus.so").string(),
         std::to_string(decision.budget.cpus));
    const auto news = decision.news(environment);
    tell("say", "tensorflow", news);
    for (const auto& selection : decision.builds.chosen) {
        const auto& build = selection.build;
        if (build.base.abi != options.python_abi)
            continue;  // some other Python that happens to see the hook
        for (const auto& name : build.imports)
            selection.refusal ? tell("refuse", name, selection.refusal->full_text())
                              : tell("say", name, news);
        if (!selection.refusal && build.directory)
            tell("build", selection.library().string(), build.base.site_packages);
        tell("base", build.base.site_packages, "");
    }
    print_text(answer);
}

/// Gives any Python the hook, with or without a site.
void add_hook(const Selections& builds, Environment& environment) {
    if (!builds.chosen.empty()) {
        const auto& first = builds.chosen[0];
        prepend(environment, "PYTHONPATH", first.site.hook_for(first.build.base.abi));
        return;
    }
    const auto launcher = this_program();
    prepend(environment, "PYTHONPATH", own_directory(launcher, "python", "share/tfhpc/python"));
    environment.set("TFHPC_LAUNCHER", launcher);
}

int launch(const Strings& arguments, Environment environment) {
    using Action = LauncherOptions::Action;
    const auto options = parse_launcher_options(arguments);
    if (options.action == Action::help || options.action == Action::version) {
        print_text(options.action == Action::help ? launcher_help() : "tfhpc " TFHPC_VERSION "\n");
        return 0;
    }
    if (options.action == Action::answer_python) {
        answer_python(options, arguments[0], environment);
        return 0;
    }
    for (const auto& module : options.modules)
        load_module(locate_site(options.site, environment), module, environment);
    if (options.site) environment.set("TFHPC_SITE", absolute_path(*options.site));
    const auto decision = decide(options, environment);
    for (const auto& selection : decision.builds.chosen) {
        if (selection.refusal) throw Error(*selection.refusal);
    }
    const auto& [builds, budget, threads, worker] = decision;
    auto variables = threads.variables;
    for (const auto& [name, value] : worker.variables)
        value.empty() ? environment.unset(name) : static_cast<void>(variables[name] = value);
    if (options.action == Action::print) {
        for (const auto& warning : decision.warnings()) report_warning(warning);
        print_text(json_text({{"cpus", budget.cpus},
                              {"intra", threads.intra},
                              {"inter", threads.inter},
                              {"source", budget.source},
                              {"env", variables},
                              {"sources", threads.sources},
                              {"builds", decision.names()}}));
        return 0;
    }
    if (const auto news = decision.news(environment); !news.empty()) {
        report_progress(news);
        environment.set(said_variable, news);
    }
    if (worker.port) require_free_port(*worker.port);
    for (const auto& [name, value] : variables) environment.set(name, value);
    add_hook(builds, environment);
    const int error = replace_process({options.command, environment});
    report_error(Error("cannot run " + options.command[0] + ": " + std::strerror(error)));
    return error == ENOENT ? not_found : cannot_execute;
}

}  // namespace
}  // namespace tfhpc

int main(int argc, char** argv) {
    using namespace tfhpc;
    try {
        return launch({argv, argv + argc}, Environment::of_this_process());
    } catch (const Error& error) {
        report_error(error);
    } catch (const std::exception& error) {
        report_error(Error(error.what()));
    }
    return own_failure;
}
