#include "cli/command.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

/// Does what `admins` asks for. A fault in the settings is left to the commands that need them.
void share_again(const Context& context) {
    try {
        if (!context.site().config.admins) return;
    } catch (const InputError&) {
        return;
    }
    share_own_files(context.site_to_write());
}

int init(const Context& context, bool json) {
    const auto file = context.layout().config_file();
    const bool is_new = !fs::exists(fs::symlink_status(file));
    if (is_new) {
        const auto site = context.site_to_write();
        write_atomically(file,
                         read_file(site.resources.shipped("site-config/site.toml"), mebibyte));
        site.log_change("wrote site.toml");
    }
    if (json) {
        print_text(json_text({{"file", file.string()}, {"written", is_new}}));
    } else {
        print_line(is_new ? "Wrote " + file.string()
                          : file.string() + " exists, and is left as it is.");
    }
    if (!is_new) share_again(context);
    return exit_yes;
}

}  // namespace

Command init_command() {
    auto json = std::make_shared<bool>();
    return {.name = "init",
            .summary = "Write a commented site.toml, unless there is one",
            .example = "tfhpc --site /apps/tfhpc init",
            .options = {{"--json", json.get(), "Print JSON"}},
            .run = [json](const Context& context) { return init(context, *json); },
            .changes_site = true};
}

}  // namespace tfhpc
