#include "pipeline/inputs.hpp"

#include "pipeline/checksum.hpp"
#include "pipeline/conda.hpp"
#include "pipeline/download.hpp"
#include "pipeline/refusals.hpp"

namespace tfhpc {
namespace {

/// A source tree's entries, without what version control and Bazel keep there.
std::vector<fs::path> source_entries(const fs::path& tree) {
    std::vector<fs::path> names;
    for (auto entry = fs::recursive_directory_iterator(tree); entry != end(entry); ++entry) {
        const auto name = entry->path().filename().string();
        if (name == ".git" || name == "__pycache__" ||
            (name.starts_with("bazel-") && entry->is_symlink())) {
            entry.disable_recursion_pending();
        } else {
            names.push_back(entry->path().lexically_relative(tree));
        }
    }
    std::ranges::sort(names);
    return names;
}

bool is_executable(const fs::path& file) {
    return (fs::status(file).permissions() & fs::perms::owner_exec) != fs::perms::none;
}

std::string checksum_of_tree(const fs::path& tree) {
    Strings parts;
    for (const auto& name : source_entries(tree)) {
        const auto path = tree / name;
        parts.push_back(name);
        if (fs::is_symlink(path)) {
            parts.push_back(fs::read_symlink(path));
        } else if (fs::is_regular_file(path)) {
            parts.push_back(checksum_of_file(path) + (is_executable(path) ? "x" : ""));
        }
    }
    return checksum_of_texts(parts);
}

void fetch_tool(const Site& site, const Tool& tool, const fs::path& prefix) {
    if (!tool.download) return;
    if (tool.build_commands) {
        fetch_download(site, *tool.download);  // the first build job that needs it compiles it
    } else if (!fs::exists(prefix / tool.file)) {
        copy_into_place(fetch_download(site, *tool.download), prefix / tool.file, Access::execute);
    }
}

}  // namespace

void copy_into_place(const fs::path& from, const fs::path& to, Access access) {
    if (fs::exists(to)) return;
    const TemporaryDirectory scratch(to.parent_path());
    const auto copy = scratch.path() / "copy";
    if (!fs::is_directory(from)) {
        copy_readable(from, copy, access);
    } else {
        make_directories(copy);
        for (const auto& name : source_entries(from)) {
            const auto kind = fs::symlink_status(from / name);
            if (fs::is_symlink(kind)) fs::copy_symlink(from / name, copy / name);
            if (fs::is_directory(kind)) make_directories(copy / name);
            if (fs::is_regular_file(kind))
                copy_readable(from / name, copy / name,
                              is_executable(from / name) ? Access::execute : Access::read);
        }
    }
    std::error_code error;
    fs::rename(copy, to, error);  // another tfhpc may have been quicker
    if (!fs::exists(to)) throw Error("cannot write " + to.string() + ": " + error.message());
}

BuildInputs locate_inputs(const Site& site, const Recipe& recipe) {
    const auto& arch = recipe.target.level.arch;
    BuildInputs inputs;
    if (recipe.source_download) {
        inputs.source = download_path(site, *recipe.source_download);
        inputs.source_checksum = recipe.source_download->sha256;
    } else {
        const auto& path = *recipe.source_path;
        inputs.source_is_tree = fs::is_directory(path);
        inputs.source_checksum =
            inputs.source_is_tree ? checksum_of_tree(path) : checksum_of_file(path);
        inputs.source = site.layout.sources() / abbreviated(inputs.source_checksum);
    }
    for (const auto& patch : recipe.patches) {
        inputs.patches.push_back(site.layout.sources() / (abbreviated(checksum_of_file(patch)) +
                                                          '-' + patch.filename().string()));
    }
    for (const auto& tool : recipe.tools) {
        if (!tool.is_fetched()) continue;
        auto identity = tool.download ? tool.download->sha256
                                      : checksum_of_texts(CondaSpecs{tool.conda, arch}.identity());
        // A tool that comes as source is compiled for each architecture.
        if (tool.build_commands)
            identity =
                checksum_of_texts(CondaSpecs{{identity, *tool.build_commands}, arch}.identity());
        inputs.tools[tool.kind] = site.layout.tools() / (tool.name() + '-' + abbreviated(identity));
    }
    inputs.base_prefix = recipe.base_prefix;
    if (!recipe.base_conda.empty()) {
        auto parts = CondaSpecs{recipe.base_conda, arch}.identity();
        append(parts, mapped(recipe.base_wheels, &Download::sha256));
        inputs.base_prefix = site.layout.bases() / abbreviated(checksum_of_texts(parts));
    }
    return inputs;
}

std::vector<CondaInput> conda_inputs(const Recipe& recipe, const BuildInputs& inputs) {
    const auto& arch = recipe.target.level.arch;
    std::vector<CondaInput> found;
    for (const auto& [kind, prefix] : inputs.tools) {
        if (const auto& tool = *recipe.tool(kind); !tool.download)
            found.push_back({{tool.conda, arch}, prefix});
    }
    if (!recipe.base_conda.empty())
        found.push_back({{recipe.base_conda, arch}, *inputs.base_prefix, recipe.base_wheels});
    return found;
}

BuildInputs fetch_inputs(const Site& site, const Recipe& recipe) {
    if (const auto lacking = tools_of_other_architectures(site, recipe); !lacking.empty())
        throw Error(lacking.front());
    auto inputs = locate_inputs(site, recipe);
    if (recipe.source_download) {
        fetch_download(site, *recipe.source_download);
    } else {
        copy_into_place(*recipe.source_path, inputs.source);
    }
    for (const auto& [name, download] : recipe.downloads) fetch_download(site, download);
    for (std::size_t i = 0; i < recipe.patches.size(); ++i)
        copy_into_place(recipe.patches[i], inputs.patches[i]);
    for (const auto& [kind, prefix] : inputs.tools) fetch_tool(site, *recipe.tool(kind), prefix);
    for (const auto& [wanted, prefix, wheels] : conda_inputs(recipe, inputs))
        make_conda_environment(site, wanted, prefix, wheels);
    return inputs;
}

void keep_inputs(const Site& site, const Recipe& recipe, const BuildInputs& inputs) {
    for (const auto& [kind, prefix] : inputs.tools) {
        const auto& tool = *recipe.tool(kind);
        if (!tool.download) continue;
        if (!tool.build_commands)
            copy_into_place(prefix / tool.file, download_path(site, *tool.download));
        fetch_download(site, *tool.download);
    }
    for (const auto& wheel : recipe.base_wheels) fetch_download(site, wheel);
    for (const auto& one : conda_inputs(recipe, inputs))
        keep_conda_packages(site, one.wanted, one.prefix);
}

}  // namespace tfhpc
