// The one file that knows CLI11.
#include <CLI/CLI.hpp>

#include "cli/command.hpp"
#include "cli/json_result.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

Option site_option(Context& context) {
    return {"--site", &context.site_flag, "The site directory, in place of $TFHPC_SITE", "DIR"};
}

void add_option(CLI::App& app, const Option& option) {
    if (const auto* flag = std::get_if<bool*>(&option.value)) {
        app.add_flag(option.name, **flag, option.help);
        return;
    }
    const auto store = [value = option.value](CLI::results_t given) {
        // Newer CLI11 adds "%%" after a literal {}.
        if (given == Strings{"{}", "%%"}) given.pop_back();
        if (const auto* one = std::get_if<std::string*>(&value)) **one = given.back();
        if (const auto* one = std::get_if<std::optional<std::string>*>(&value))
            **one = given.back();
        if (const auto* many = std::get_if<Strings*>(&value)) **many = std::move(given);
        return true;
    };
    auto* added = app.add_option(option.name, store, option.help)->type_name(option.placeholder);
    if (std::holds_alternative<std::string*>(option.value)) added->required();
    if (std::holds_alternative<Strings*>(option.value)) added->take_all();
    if (option.name.starts_with('-') && option.placeholder.starts_with('[')) added->expected(0, 1);
    if (!option.name.starts_with('-')) added->type_name("");
    if (std::holds_alternative<Strings*>(option.value) &&
        (!option.name.starts_with('-') || option.placeholder.ends_with("..."))) {
        added->expected(1, -1)->allow_extra_args();
    }
}

/// Returns the index of the first operand or `--`, searching from `at`.
std::size_t skip_options(const Strings& arguments, std::size_t at,
                         const std::vector<Option>& options) {
    for (; at < arguments.size() && arguments[at].starts_with('-') && arguments[at] != "--"; ++at) {
        for (const auto& option : options) {
            if (!std::holds_alternative<bool*>(option.value) &&
                contains(split(option.name, ','), arguments[at])) {
                ++at;
                break;
            }
        }
    }
    return std::min(at, arguments.size());
}

[[noreturn]] void refuse_command(const std::vector<Command>& commands, const std::string& name) {
    Strings known;
    for (const auto& command : commands) {
        if (!command.summary.empty()) known.push_back(command.name);
    }
    throw InputError("there is no command '" + name + "'", suggest(name, known, "commands"));
}

/// Moves the user's own words out of `arguments`, where a parser would take them for options.
void take_tail(const Command& command, Strings& arguments, std::size_t from, Context& context) {
    auto options = command.options;
    options.push_back(site_option(context));
    // A command without options hands everything on to another program.
    const auto at = command.options.empty() ? from : skip_options(arguments, from, options);
    auto start = arguments.begin() + static_cast<std::ptrdiff_t>(at);
    if (!command.options.empty() && start != arguments.end() && *start == "--") ++start;
    command.tail->assign(start, arguments.end());
    arguments.resize(at);
}

/// Fills in the chosen command's options and the context's site. Returns that command, or null if
/// all that was asked for was help or the version. `json` is begun first, since a mistake in the
/// command line is JSON too.
const Command* parse_command_line(const std::vector<Command>& commands, Strings arguments,
                                  Context& context, std::optional<JsonResult>& json) {
    const auto at = skip_options(arguments, 0, {site_option(context)});
    const auto named = std::ranges::find(commands, command_name_in(arguments), &Command::name);
    const auto* chosen = named != commands.end() ? &*named : nullptr;
    if (chosen != nullptr && chosen->tail != nullptr)
        take_tail(*chosen, arguments, at + 1, context);
    const auto operands = std::ranges::find(arguments, "--");
    if (std::find(arguments.begin(), operands, "--json") != operands)
        json.emplace(chosen != nullptr && chosen->changes_site);
    if (chosen == nullptr && at < arguments.size()) refuse_command(commands, arguments[at]);

    CLI::App app(
        "Gives each kind of node in a cluster its best TensorFlow, and serves it as modules.",
        "tfhpc");
    app.set_version_flag("--version", "tfhpc " TFHPC_VERSION);
    app.require_subcommand(1);
    app.footer("Example:\n  tfhpc survey --cluster && tfhpc install tensorflow/2.19");
    add_option(app, site_option(context));
    for (const auto& command : commands) {
        auto& sub = *app.add_subcommand(command.name, command.summary);
        sub.group(command.summary.empty() ? "" : "Commands");
        sub.footer("Example:\n" + indented(command.example, 2));
        for (const auto& option : command.options) add_option(sub, option);
        add_option(sub, site_option(context));
    }
    try {
        std::reverse(arguments.begin(), arguments.end());
        app.parse(arguments);
    } catch (const CLI::CallForVersion& version) {
        json.reset();
        print_line(version.what());
        return nullptr;
    } catch (const CLI::Success&) {
        json.reset();
        print_text(app.help());
        return nullptr;
    } catch (const CLI::ParseError& error) {
        const auto name = chosen == nullptr ? "" : chosen->name + ' ';
        auto hint = "`tfhpc " + name + "--help` shows how it is used.";
        if (chosen != nullptr && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr)
            hint += ' ' + chosen->hint_for_unknown_options;
        throw InputError(error.what(), std::string(trim(hint)));
    }
    return chosen;
}

int status_of(const std::function<int()>& work) {
    try {
        return work();
    } catch (const InputError& error) {
        report_error(error);
        return exit_bad_input;
    } catch (const std::exception& error) {
        report_error(error);
    }
    return exit_no;
}

}  // namespace

std::string command_name_in(const Strings& arguments) {
    Context unused;
    const auto at = skip_options(arguments, 0, {site_option(unused)});
    return at < arguments.size() ? arguments[at] : "";
}

int run_command_line(const std::vector<Command>& commands, const Strings& arguments,
                     const fs::path& prefix) {
    std::optional<JsonResult> json;
    const int status = status_of([&] {
        Context context{Environment::of_this_process(), {}, prefix};
        const auto* command = parse_command_line(commands, arguments, context, json);
        return command == nullptr ? exit_yes : command->run(context);
    });
    return status_of([&] {
        if (json) json->print();
        return status;
    });
}

}  // namespace tfhpc
