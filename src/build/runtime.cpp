#include "build/runtime.hpp"

#include <map>

#include "support/process.hpp"

namespace tfhpc {
namespace {

/// Users cannot write in the site, so without this each start of Python would compile the hook.
void pack_hook(const Site& site, const Base& base) {
    Outcome packed;
    try {
        packed = run_program(
            {{base.python, "-E", "-S", "-B", site.resources.shipped("python/tfhpc_pack.py")}, {}},
            {}, std::chrono::minutes(2));
    } catch (const Error&) {
        return;  // it is for other nodes than this one
    }
    if (packed.status == 0 && packed.output.starts_with("PK"))
        write_atomically(site.layout.packed_hook(base.abi), packed.output);
}

}  // namespace

RuntimeFiles launcher_files(const Resources& resources, const SiteLayout& layout) {
    RuntimeFiles files;
    for (const char* name : {"tfhpc-nvml", "libtfhpc-cpus.so"})
        files.emplace_back(layout.runtime_helpers() / name, resources.helper(name));
    files.emplace_back(layout.runtime_programs() / "tfhpc-run", resources.program("tfhpc-run"));
    for (const char* name : {"tfhpc_pools.py", "usercustomize.py", "sitecustomize.py"})
        files.emplace_back(layout.runtime_python() / name, resources.shipped("python") / name);
    return files;
}

RuntimeFiles runtime_files(const Site& site) {
    auto files = launcher_files(site.resources, site.layout);
    const Resources copies{site.layout.runtime_programs().parent_path(), {}};
    for (const std::string name : {"failures", "isa-levels", "microarchitectures"}) {
        const auto table = "site-config/" + name + ".toml";
        files.emplace_back(copies.shipped(table), site.resources.shipped(table));
    }
    files.emplace_back(copies.program("tfhpc-explain"), site.resources.program("tfhpc"));
    return files;
}

void install_runtime(const Site& site, const Catalog& catalog) {
    for (const auto& [copy, original] : runtime_files(site)) install_file(original, copy);
    std::map<std::string, const Base*> pythons;
    for (const auto& build : catalog.builds) pythons[build.base.abi] = &build.base;
    for (const auto& entry : pythons) pack_hook(site, *entry.second);
}

}  // namespace tfhpc
