#include "pipeline/hooks.hpp"

#include "support/process.hpp"

namespace tfhpc {
namespace {

/// What a base's Python prints, or nothing if it cannot run on this machine.
std::optional<std::string> run_python(const Base& base, Strings arguments) {
    arguments.insert(arguments.begin(), {base.python, "-E", "-S", "-B"});
    try {
        auto outcome = run_program({arguments, {}}, {}, std::chrono::minutes(2));
        if (outcome.status == 0) return std::move(outcome.output);
        return std::nullopt;
    } catch (const Error&) {
        return std::nullopt;
    }
}

/// Users cannot write in the site, so without this each start of Python would compile the hook.
bool pack_hook(const Site& site, const Base& base) {
    const auto hook = site.layout.runtime_python();
    if (base.python_version().part(0) > 2) make_directories(hook / "__pycache__");
    const auto packed = run_python(base, {site.resources.shipped("python/tfhpc_pack.py"), hook});
    if (!packed || !packed->starts_with("PK")) return false;
    write_atomically(site.layout.packed_hook(base.abi), *packed);
    return true;
}

void add_stub(const Site& site, const Base& base) {
    const auto stub = read_file(site.resources.shipped("python/tfhpc_stub.py"), mebibyte);
    for (const char* name : {"sitecustomize.py", "usercustomize.py"}) {
        const auto file = fs::path(base.site_packages).parent_path() / name;
        if (!fs::exists(file.parent_path()) || read_start(file, stub.size() + 1) == stub) continue;
        write_atomically(file, stub);
        // Python would make this directory for its own user alone.
        if (base.python_version().part(0) > 2) make_directories(file.parent_path() / "__pycache__");
        run_python(base, {"-m", "py_compile", file});
    }
}

/// The launcher starts this in place of the base's own Python under -E and -I.
void add_hooked_python(const Site& site, const Base& base) {
    if (base.python_version().part(0) < 3) return;
    const auto prefix = site.layout.hooked_python(base.prefix);
    // Where the base is a virtual environment itself, the hook adds its packages.
    write_atomically(prefix / "pyvenv.cfg",
                     read_start(fs::path(base.prefix) / "pyvenv.cfg", mebibyte)
                         .value_or("home = " + fs::path(base.python).parent_path().string() +
                                   "\ninclude-system-site-packages = true\n"));
    const auto library =
        "python" + base.python_version().text() + (base.abi.ends_with('t') ? "t" : "");
    write_atomically(prefix / "lib" / library / "site-packages/tfhpc.pth",
                     "import sys; sys.path.insert(0, sys.prefix.partition('/runtime/hooked/')[0] + "
                     "'/runtime/python')\n");
    link_atomically(base.python, prefix / "bin/python");
}

}  // namespace

void install_hooks(const Site& site, const Catalog& catalog) {
    std::set<std::string> packed;
    std::set<std::string> prefixes;
    for (const auto& build : catalog.builds) {
        const auto& base = build.base;
        if (!prefixes.insert(base.prefix).second) continue;
        if (!packed.contains(base.abi) && pack_hook(site, base)) packed.insert(base.abi);
        site.layout.owns(base.prefix) ? add_stub(site, base) : add_hooked_python(site, base);
    }
}

}  // namespace tfhpc
