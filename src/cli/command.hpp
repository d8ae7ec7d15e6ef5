#pragma once

#include <sys/stat.h>

#include <memory>
#include <variant>

#include "site/proxy.hpp"
#include "site/sharing.hpp"
#include "site/site.hpp"

namespace tfhpc {

constexpr int exit_yes = 0;
constexpr int exit_no = 1;
constexpr int exit_bad_input = 2;

/// What each command is given.
struct Context {
    Environment environment;
    std::optional<std::string> site_flag;
    fs::path prefix;  ///< where tfhpc is installed

    [[nodiscard]] SiteLayout layout() const { return locate_site(site_flag, environment); }
    [[nodiscard]] Site site() const {
        auto opened = Site::open(layout(), prefix, environment);
        if (site_flag) opened.program = opened.command({"--site", opened.layout.root});
        return opened;
    }
    /// Also sets the umask, so that the site's users can read all that the command creates.
    [[nodiscard]] Site site_to_write() const {
        undo_umask(layout(), ::umask(022));
        auto opened = site();
        share_with_admins(opened);
        keep_proxy_login(opened);
        return opened;
    }
    /// For a command that only looks, but may take a build's next step. It sets the umask too, but
    /// leaves the permissions of the admin's own files alone.
    [[nodiscard]] Site site_to_follow() const {
        ::umask(022);
        return site();
    }
};

/// What the shell's completion offers for a value.
enum class Completion {
    files,
    recipes,
    packages,
    builds,
    modules,
    nodes,
    groups,
    partitions,
    levels,
    targets
};

/// `--name` is an option; any other name is an operand, which is required if it is a plain string.
/// An option whose placeholder is in brackets may come without its value, which is then empty.
struct Option {
    std::string name;
    std::variant<bool*, std::string*, std::optional<std::string>*, Strings*> value;
    std::string help;
    std::string placeholder{};
    Completion completion = Completion::files;
};

/// A command, described without the parser's types, which are slow to compile.
struct Command {
    std::string name;
    std::string summary;  ///< empty for a hidden command
    std::string example{};
    std::vector<Option> options{};
    /// Options that another program reads. They are listed for the manual and for completion.
    std::vector<Option> passed_on{};
    /// Receives the first operand and all that follows it unparsed, as for a user's command.
    Strings* tail = nullptr;
    std::function<int(const Context&)> run;
    std::string hint_for_unknown_options{};
    bool changes_site = false;  ///< it may, so its JSON gets the field `changed`
};

Command apply_command();
Command build_command();
Command cancel_command();
Command check_command();
Command container_command();
Command doctor_command();
Command explain_command();
Command export_command();
Command fetch_command();
Command groups_command();
Command import_command();
Command init_command();
Command install_command();
Command jobgen_command();
Command logs_command();
Command modules_command();
Command promote_command();
Command prove_command();
Command remove_command();
Command run_command();
Command status_command();
Command step_command();
Command survey_command();
Command which_command();

// These two commands describe the others.
Command complete_command(const std::vector<Command>& commands);
Command manual_command(const std::vector<Command>& commands);

/// The word that names the command, or nothing.
std::string command_name_in(const Strings& arguments);

/// Runs the command that the arguments choose, prints any error, and returns the exit status.
/// With --json, it adds `changed` and any `error` to the command's JSON. `prefix` is where tfhpc is
/// installed.
int run_command_line(const std::vector<Command>& commands, const Strings& arguments,
                     const fs::path& prefix);

}  // namespace tfhpc
