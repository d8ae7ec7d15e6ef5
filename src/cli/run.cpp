#include <cstring>
#include <memory>

#include "cli/command.hpp"
#include "support/process.hpp"

namespace tfhpc {

Command run_command() {
    auto words = std::make_shared<Strings>();
    return {.name = "run",
            .summary = "Run a command with this node's build and the job's thread counts",
            .example = "tfhpc run --module tensorflow/1.x -- python train.py",
            .tail = words.get(),
            .run = [words](const Context& context) -> int {
                Strings launcher{Resources{context.prefix, {}}.program("tfhpc-run")};
                if (context.site_flag)
                    launcher.insert(launcher.end(), {"--site", *context.site_flag});
                launcher.insert(launcher.end(), words->begin(), words->end());
                const int error = replace_process({launcher, context.environment});
                throw Error("cannot run " + launcher[0] + ": " + std::strerror(error));
            }};
}

}  // namespace tfhpc
