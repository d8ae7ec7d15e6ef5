// tfhpc-run: chooses this node's build and thread counts, then execs the command.
#include <cerrno>
#include <cstring>

#include "launcher/command_link.hpp"
#include "launcher/hook_instructions.hpp"
#include "launcher/loading.hpp"
#include "launcher/own_files.hpp"
#include "launcher/receipt.hpp"
#include "launcher/record_use.hpp"
#include "launcher/supervisor.hpp"
#include "support/console.hpp"
#include "support/json.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

constexpr int own_failure = 125;
constexpr int cannot_execute = 126;
constexpr int not_found = 127;

/// Puts the hook on PYTHONPATH: the site's copy if a module is loaded, else tfhpc's own.
void add_hook(const Selections& builds, Environment& environment) {
    if (!builds.chosen.empty()) {
        const auto& first = builds.chosen[0];
        prepend(environment, "PYTHONPATH", first.site.hook_for(first.build.base.abi));
        return;
    }
    prepend(environment, "PYTHONPATH", own_files().python);
    environment.set("TFHPC_LAUNCHER", this_program());
}

/// Prints the lines that no parent process has printed, and tells the children of them.
void say_once(const Strings& lines, Environment& environment) {
    auto printed = split(environment.text(printed_variable), '\n');
    for (const auto& line : lines) {
        if (!contains(printed, line)) report_progress(line);
        add_once(printed, line);
    }
    if (!printed.empty()) environment.set(printed_variable, join(printed, "\n"));
}

void warn_of_mixes(const Selections& builds, Environment& environment) {
    say_once(mapped(builds.mixes, [](const auto& mix) { return "tfhpc: warning: " + mix; }),
             environment);
}

int exec_or_report(const Invocation& invocation, const std::string& name) {
    const int error = replace_process(invocation);
    report_error(Error("cannot run " + name + ": " + std::strerror(error)));
    return error == ENOENT ? not_found : cannot_execute;
}

/// Runs `python`, or another command of a module, from this node's build. The start-up message, or
/// the error that no build runs here, is left to the hook, to print if the package is imported.
int launch_command(const CommandLink& link, const Strings& arguments, Environment environment) {
    load_unless_loaded(link.site, link.module, environment);
    LauncherOptions options;
    options.is_independent = true;
    auto decision = decide(options, environment);
    for (const auto& [name, value] : decision.variables()) environment.set(name, value);
    add_hook(decision.builds, environment);
    warn_of_mixes(decision.builds, environment);
    auto invocation = command_of_build(link, arguments, decision.builds, std::move(environment));
    // A base's own Python has no other base on its path, and a large site has hundreds.
    for (auto& one : decision.builds.chosen) {
        if (invocation.arguments[0].starts_with(one.build.base.prefix + "/bin/"))
            one.other_site_packages.clear();
    }
    if (link.is_python()) pass_to_hook(decision, invocation.environment);
    record_use(decision.builds, invocation.environment);
    return exec_or_report(invocation, invocation.arguments[0]);
}

void answer_hook(const LauncherOptions& options, Environment environment) {
    if (!options.python_prefix.empty())
        load_module_of_prefix(options.python_prefix, options.python_abi, environment);
    auto decision = decide(options, environment);
    if (auto& builds = decision.builds; !builds.mixes.empty()) {
        warn_of_mixes(builds, environment);
        builds.variables[printed_variable] = environment.text(printed_variable);
    }
    record_use(decision.builds, environment, options.python_abi);
    print_text(reply_to_hook(decision, environment, options.python_abi));
}

/// A job runs the same without a receipt, so a failure here is only a warning.
void keep_receipt(const LauncherOptions& options, const Environment& environment) {
    try {
        if (options.action == LauncherOptions::Action::open_receipt)
            return print_line(open_receipt(options.receipt, environment).string());
        const auto status = parse_count(options.receipt).value_or(-1);
        if (status < 0 || status > 255)
            throw InputError("--receipt '" + options.receipt + "' is not an exit status",
                             "Give it $?.");
        if (const auto record = environment.get(receipt_variable))
            print_text(receipt_text(close_receipt(*record, static_cast<int>(status))));
    } catch (const Error& error) {
        report_warning("no receipt: " + error.full_text());
    }
}

void print_decision(const Decision& decision, const Environment::Variables& variables) {
    for (const auto& warning : decision.warnings()) report_warning(warning);
    std::map<std::string, std::string> sources;
    for (const auto& [name, source] : decision.threads.sources)
        sources[name] = source == ThreadPlan::Source::user ? "user" : "policy";
    print_text(json_text({{"cpus", decision.budget.cpus},
                          {"intra", decision.threads.intra},
                          {"inter", decision.threads.inter},
                          {"source", decision.budget.source},
                          {"env", variables},
                          {"sources", sources},
                          {"builds", decision.names()}}));
}

int launch(Strings arguments, Environment environment) {
    using Action = LauncherOptions::Action;
    if (const auto link = CommandLink::started_through(arguments))
        return launch_command(*link, arguments, std::move(environment));
    const auto options = parse_launcher_options(arguments);
    if (options.action == Action::help || options.action == Action::version) {
        print_text(options.action == Action::help ? launcher_help() : "tfhpc " TFHPC_VERSION "\n");
        return 0;
    }
    if (options.action == Action::open_receipt || options.action == Action::close_receipt) {
        keep_receipt(options, environment);
        return 0;
    }
    if (options.action == Action::reply_to_hook) {
        answer_hook(options, std::move(environment));
        return 0;
    }
    if (!options.modules.empty()) {
        const auto notices =
            load_modules(locate_site(options.site, environment), options.modules, environment);
        // One of a step's tasks says it for all.
        if (environment.number("SLURM_PROCID") == 0) say_once(notices, environment);
    }
    if (options.site) environment.set("TFHPC_SITE", absolute_path(*options.site));
    const auto decision = decide(options, environment);
    warn_of_mixes(decision.builds, environment);
    for (const auto& selection : decision.builds.chosen) {
        if (selection.refusal && !selection.is_hidden) throw Error(*selection.refusal);
    }
    const auto& [builds, budget, threads, worker] = decision;
    auto variables = decision.variables();
    variables.insert(worker.variables.begin(), worker.variables.end());
    if (options.action == Action::print) {
        print_decision(decision, variables);
        return 0;
    }
    // Only Python knows which copy it imports, so there the hook names it.
    const bool leaves_line_to_hook = environment.get(receipt_variable) ||
                                     options.command[0].ends_with(".py") ||
                                     is_python_name(fs::path(options.command[0]).filename()) ||
                                     std::ranges::any_of(builds.chosen, &Selection::is_hidden);
    auto lines = decision.warning_lines();
    if (!leaves_line_to_hook && !builds.chosen.empty() && is_in_a_job(environment)) {
        lines.push_back("tfhpc: " + in_words(decision.names()) + " on " +
                        this_node_name(environment) + ", " + decision.threads_in_words());
    }
    say_once(lines, environment);
    if (worker.port) require_free_port(*worker.port);
    for (const auto& name : worker.stale_variables) environment.unset(name);
    for (const auto& [name, value] : variables) environment.set(name, value);
    add_hook(builds, environment);
    record_use(builds, environment);
    measure_from_a_parent(budget.cpus, environment);
    return exec_or_report({options.command, environment}, options.command[0]);
}

}  // namespace
}  // namespace tfhpc

int main(int argc, char** argv) {
    using namespace tfhpc;
    try {
        return launch({argv, argv + argc}, Environment::of_this_process());
    } catch (const std::exception& error) {
        report_error(error);
    }
    return own_failure;
}
