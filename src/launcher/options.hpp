#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/text.hpp"

namespace tfhpc {

struct LauncherOptions {
    enum class Action { run, print, answer_python, help, version };

    Action action = Action::run;
    std::optional<std::string> site;
    Strings modules;
    std::optional<int> assumed_cpus;
    bool is_independent = false;
    std::string python_abi;     ///< of the interpreter that asks
    std::string python_prefix;  ///< of that interpreter, if the hook that asks lies in it
    Strings command;
};

/// Options end at `--` or at the first word that is not one. Throws InputError.
LauncherOptions parse_launcher_options(const Strings& arguments);

std::string_view launcher_help();

}  // namespace tfhpc
