#include "pipeline/runtime.hpp"

#include "audit/elf_reader.hpp"
#include "pipeline/commands.hpp"
#include "pipeline/hooks.hpp"
#include "render/template.hpp"
#include "site/last_use.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

bool serves_other_architectures(const Catalog& catalog) {
    return std::ranges::any_of(catalog.builds, [](const auto& build) {
        return !build.needs.arch.empty() && build.needs.arch != machine_architecture();
    });
}

/// Whether the runtime has a directory for each architecture. Once it has, it stays so.
bool is_split(const SiteLayout& site, const Catalog& catalog) {
    return serves_other_architectures(catalog) || fs::exists(site.runtime_for(""));
}

RuntimeFiles files_below(const fs::path& top, const Resources& resources,
                         const SiteLayout& layout) {
    RuntimeFiles files;
    for (const char* name : {"tfhpc-gpus", "libtfhpc-cpus.so"})
        files.emplace_back(top / "libexec" / name, resources.helper(name));
    files.emplace_back(top / "bin/tfhpc-run", resources.program("tfhpc-run"));
    Strings hook;
    for (const auto& entry : fs::directory_iterator(resources.shipped("python"))) {
        const std::string name = entry.path().filename();
        if (name.starts_with("tfhpc_") && name.ends_with(".py")) hook.push_back(name);
    }
    std::ranges::sort(hook);
    append(hook, {"usercustomize.py", "sitecustomize.py"});
    for (const auto& name : hook)
        files.emplace_back(layout.runtime_python() / name, resources.shipped("python") / name);
    return files;
}

/// When a second architecture arrives, moves the first one's programs into their own directory.
void keep_foreign_programs(const SiteLayout& site) {
    const auto launcher = site.runtime_programs() / "tfhpc-run";
    if (!fs::exists(launcher) || !starts_like_elf(launcher)) return;
    const auto image = read_elf(launcher, launcher, Reading::links);
    if (!image || image->arch == machine_architecture()) return;
    const auto top = site.runtime_programs().parent_path();
    for (const char* folder : {"bin", "libexec", "share"}) {
        for (const auto& entry : fs::recursive_directory_iterator(top / folder)) {
            const auto name = entry.path().lexically_relative(top);
            if (entry.is_regular_file()) install_file(entry, site.runtime_for(image->arch) / name);
        }
    }
}

void write_dispatchers(const Site& site) {
    for (const std::string name : {"tfhpc-run", "tfhpc-explain"}) {
        write_atomically(
            site.layout.runtime_programs() / name,
            render_template(
                site.resources.template_file("jobscripts", "by-architecture.sh.mustache"),
                Language::shell,
                {.texts = {{"name", name},
                           {"directory", site.layout.runtime_for("").parent_path()}},
                 .flags = {{"is_launcher", name == "tfhpc-run"}}}),
            Access::execute);
    }
}

}  // namespace

RuntimeFiles launcher_files(const Resources& resources, const SiteLayout& layout) {
    return files_below(layout.runtime_programs().parent_path(), resources, layout);
}

RuntimeFiles runtime_files(const Site& site, const Catalog& catalog) {
    const Resources copies{is_split(site.layout, catalog)
                               ? site.layout.runtime_for(machine_architecture())
                               : site.layout.runtime_programs().parent_path(),
                           {}};
    auto files = files_below(copies.prefix, site.resources, site.layout);
    for (const std::string name : {"failures", "isa-levels", "microarchitectures"}) {
        const auto table = "site-config/" + name + ".toml";
        files.emplace_back(copies.shipped(table), site.resources.shipped(table));
    }
    files.emplace_back(copies.program("tfhpc-explain"), site.resources.program("tfhpc"));
    return files;
}

Strings architectures_without_launcher(const SiteLayout& site, const Catalog& catalog) {
    Strings missing;
    for (const auto& build :
         is_split(site, catalog) ? catalog.builds : std::vector<PublishedBuild>{}) {
        const auto& arch = build.needs.arch;
        if (!arch.empty() && !contains(missing, arch) && !fs::exists(site.runtime_for(arch)))
            missing.push_back(arch);
    }
    return missing;
}

void install_runtime(const Site& site, const Catalog& catalog) {
    const bool splits = is_split(site.layout, catalog);
    if (splits) keep_foreign_programs(site.layout);
    for (const auto& [copy, original] : runtime_files(site, catalog)) install_file(original, copy);
    if (splits) write_dispatchers(site);
    install_hooks(site, catalog);
    write_commands(site.layout, catalog);
    keep_use_records(site, catalog);
}

}  // namespace tfhpc
