#pragma once

#include "launcher/selection.hpp"
#include "support/process.hpp"

namespace tfhpc {

/// One of the links to the launcher that a module puts on PATH: runtime/commands/MODULE/NAME.
struct CommandLink {
    SiteLayout site;
    std::string module;  ///< a whole version
    std::string name;

    /// The link that this process was started through, directly or by a user's own link to it.
    static std::optional<CommandLink> started_through(Strings& arguments);

    /// python, python3 or python3.11, and not python3-config.
    [[nodiscard]] bool is_python() const;
};

/// Whether these arguments of Python's, without its name, make it ignore PYTHONPATH. If so,
/// returns the place of the first that does.
std::optional<std::size_t> option_that_ignores_pythonpath(const Strings& arguments);

/// How to start the command that a link stands for, from the chosen builds. One that only other
/// builds have is looked for further along PATH. Throws Error.
Invocation command_of_build(const CommandLink& link, const Strings& arguments,
                            const Selections& builds, Environment environment);

}  // namespace tfhpc
