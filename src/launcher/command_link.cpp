#include "launcher/command_link.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include "support/system.hpp"

namespace tfhpc {
namespace {

std::optional<CommandLink> link_at(const fs::path& path) {
    const auto version = path.parent_path();
    const auto commands = version.parent_path().parent_path();
    const SiteLayout site{commands.parent_path().parent_path()};
    const std::string module = version.lexically_relative(commands);
    if (site.commands(module) != version) return std::nullopt;
    return CommandLink{site, module, path.filename()};
}

/// Appends any missing entries of the base's search paths. They are missing if only some of the
/// module's builds need them, or if the user has overwritten a variable since loading it.
void complete_search_paths(const Base& base, Environment& environment) {
    for (const auto& [variable, wanted] : base.search_paths) {
        auto entries = split(environment.text(variable), ':');
        for (const auto& entry : split(wanted, ':')) {
            add_once(entries, entry);
        }
        environment.set(variable, join(entries, ":"));
    }
}

/// Makes the hook run despite -E or -I. A base that tfhpc made contains the hook, but an imported
/// one gets it from PYTHONPATH, so it is started through a virtual environment that has the hook.
void keep_the_hook(const Selection& selection, Invocation& python) {
    const auto& base = selection.build.base;
    auto& arguments = python.arguments;
    const auto at = option_that_ignores_pythonpath({arguments.begin() + 1, arguments.end()});
    if (!at || selection.site.owns(base.prefix)) return;
    if (const auto hooked = selection.site.hooked_python(base.prefix) / "bin/python";
        fs::exists(hooked)) {
        arguments[0] = hooked;
        return;
    }
    if (!base.abi.starts_with("cp2")) return;
    // Python 2 has no venv. Emulate -E instead: unset the PYTHON variables and drop the option.
    for (const auto& variable : Environment::Variables(python.environment.variables())) {
        if (variable.first.starts_with("PYTHON")) python.environment.unset(variable.first);
    }
    python.environment.set("PYTHONPATH", selection.site.hook_for(base.abi));
    auto& option = arguments[*at + 1];
    if (const auto letter = option.find('E'); letter != std::string::npos) option.erase(letter, 1);
    if (option == "-") arguments.erase(arguments.begin() + static_cast<std::ptrdiff_t>(*at) + 1);
}

/// Looks for a command on PATH, skipping the modules' directories of links to the launcher.
fs::path next_on_path(const CommandLink& link, const Selection& selection,
                      Environment environment) {
    auto directories = split(environment.text("PATH"), ':');
    std::erase_if(directories, [](const std::string& directory) {
        return link_at(absolute_path(directory) / "any-command").has_value();
    });
    environment.set("PATH", join(directories, ":"));
    const auto found = link.is_python() ? std::nullopt : environment.find_program(link.name);
    // If none is found, executing a missing path gives the error and status that a shell would.
    return found.value_or(fs::path(selection.build.base.python).parent_path() / link.name);
}

}  // namespace

std::optional<CommandLink> CommandLink::started_through(Strings& arguments) {
    // AT_EXECFN is the path that was executed, whereas argv[0] may be a bare name.
    const auto* executed = reinterpret_cast<const char*>(::getauxval(AT_EXECFN));
    fs::path path = executed != nullptr ? executed : arguments.at(0);
    // On a site with several architectures the links point to a wrapper script, which passes its
    // own path in this option.
    if (arguments.size() > 2 && arguments[1] == "--started-as") {
        arguments.erase(arguments.begin(), arguments.begin() + 2);
        path = arguments[0];
    }
    constexpr int most_links = 40;
    std::error_code not_a_link;
    for (int count = 0; count < most_links && !not_a_link && path.filename() != "tfhpc-run";
         ++count) {
        path = absolute_path(path);
        if (auto link = link_at(path)) return link;
        // The directory may itself be a link, and `..` in a link starts from the real one.
        path = fs::canonical(path.parent_path()) / path.filename();
        if (auto link = link_at(path)) return link;
        path = path.parent_path() / fs::read_symlink(path, not_a_link);
    }
    return std::nullopt;
}

bool CommandLink::is_python() const {
    return is_python_name(name);
}

bool is_python_name(const std::string& name) {
    constexpr std::string_view stem = "python";
    return name.starts_with(stem) &&
           name.find_first_not_of("0123456789.mt", stem.size()) == std::string::npos;
}

std::optional<std::size_t> option_that_ignores_pythonpath(const Strings& arguments) {
    for (std::size_t at = 0; at < arguments.size(); ++at) {
        const auto& word = arguments[at];
        if (word.size() < 2 || word[0] != '-' || word == "--") break;
        if (word == "--check-hash-based-pycs") ++at;
        const auto letter = word[1] == '-' ? std::string::npos : word.find_first_of("EIcmWXQ");
        if (letter == std::string::npos) continue;
        if (word[letter] == 'E' || word[letter] == 'I') return at;
        if (word[letter] == 'c' || word[letter] == 'm') break;  // the rest is the program's
        if (letter + 1 == word.size()) ++at;                    // its value is the next word
    }
    return std::nullopt;
}

Invocation command_of_build(const CommandLink& link, const Strings& arguments,
                            const Selections& builds, Environment environment) {
    const auto& first = builds.chosen.at(0);
    const auto& base = first.build.base;
    if (const auto& arch = first.build.needs.arch;
        first.refusal && !arch.empty() && arch != machine_architecture())
        throw Error(*first.refusal);
    complete_search_paths(base, environment);
    Invocation invocation{arguments, std::move(environment)};
    auto& program = invocation.arguments[0];

    for (const auto& one : builds.chosen) {
        const auto script = one.library().parent_path() / "bin" / link.name;
        if (link.is_python() || !one.build.directory || !fs::exists(script)) continue;
        program = script;
        // The wheel format leaves other programs as they are.
        const auto start = read_start(script, 8).value_or("");
        if (start == "#!python" || !starts_with_any(start, {"#!", "\177ELF"}))
            invocation.arguments.insert(invocation.arguments.begin(), base.python);
        return invocation;
    }
    program = link.name == "python" ? fs::path(base.python)
                                    : fs::path(base.python).parent_path() / link.name;
    const bool is_missing = ::access(program.c_str(), F_OK) != 0;
    if (is_missing || first.refusal) {
        if (const auto fault = fault_of_base(first.build)) throw Error(*fault);
    }
    if (is_missing) {
        program = next_on_path(link, first, invocation.environment);
    } else if (link.is_python()) {
        keep_the_hook(first, invocation);
    }
    return invocation;
}

}  // namespace tfhpc
