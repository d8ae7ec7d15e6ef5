#include "render/modulefiles.hpp"

#include "render/template.hpp"

namespace tfhpc {
namespace {

std::string render(const Site& site, const std::string& name, const TemplateData& data) {
    return render_template(site.resources.template_file("modulefiles", name), Language::lua, data);
}

TemplateData module_data(const Site& site, const Catalog& catalog, const std::string& module) {
    const auto builds = catalog.builds_of(module);
    const auto& best = *builds.front();
    Strings targets;
    for (const auto* build : builds) targets.push_back(build->name.target);
    std::vector<TemplateData> dependencies;
    for (const auto& name : best.base.modules) dependencies.push_back({.texts = {{"name", name}}});
    return {.texts = {{"module", module},
                      {"package", best.name.package},
                      {"version", best.name.version},
                      {"description", best.description},
                      {"targets", join(targets, ", ")},
                      {"base", best.base.prefix},
                      {"python_directory", fs::path(best.base.python).parent_path()},
                      {"launcher_directory", site.layout.runtime_programs()},
                      {"hook_directory", site.layout.hook_for(best.base.abi)},
                      {"site", site.layout.root}},
            .flags = {{"is_tensorflow", best.name.package == "tensorflow"}},
            .lists = {{"dependencies", dependencies}}};
}

}  // namespace

std::map<std::string, std::string> render_modulefiles(const Site& site, const Catalog& catalog) {
    std::map<std::string, std::string> files;
    for (const auto& module : catalog.modules()) {
        files[module + ".lua"] =
            render(site, "module.lua.mustache", module_data(site, catalog, module));
    }
    files["tfhpc/" TFHPC_VERSION ".lua"] =
        render(site, "tfhpc.lua.mustache",
               {.texts = {{"version", TFHPC_VERSION},
                          {"programs", site.resources.prefix / "bin"},
                          {"site", site.layout.root}}});
    std::map<std::string, TemplateData> by_package;
    for (const auto& [alias, module] : catalog.aliases()) {
        const auto slash = alias.find('/');
        const auto version = slash == std::string::npos ? "default" : alias.substr(slash + 1);
        by_package[alias.substr(0, slash)].lists["aliases"].push_back(
            {.texts = {{"module", module}, {"version", version}}});
    }
    for (const auto& [package, data] : by_package) {
        files[package + "/.modulerc.lua"] = render(site, "modulerc.lua.mustache", data);
    }
    return files;
}

}  // namespace tfhpc
