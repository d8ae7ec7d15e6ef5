#include "model/json.hpp"

namespace tfhpc {
namespace {

template <class Container>
Json or_null(const Container& value) {
    return value.empty() ? Json() : Json(value);
}

}  // namespace

NLOHMANN_JSON_SERIALIZE_ENUM(GpuStatus, {{GpuStatus::none, "none"},
                                         {GpuStatus::usable, "usable"},
                                         {GpuStatus::hidden, "hidden"},
                                         {GpuStatus::broken, "broken"},
                                         {GpuStatus::not_cuda, "not-cuda"}})

NLOHMANN_JSON_SERIALIZE_ENUM(Origin, {{Origin::imported, "imported"},
                                      {Origin::compiled, "compiled"},
                                      {Origin::installed, "installed"}})

void to_json(Json& json, const Gpu& gpu) {
    json = {{"name", gpu.name}, {"vendor", gpu.vendor}, {"capability", gpu.capability}};
}

void from_json(const Json& json, Gpu& gpu) {
    json.at("name").get_to(gpu.name);
    read_field(json, "vendor", gpu.vendor);
    read_field(json, "capability", gpu.capability);
}

void to_json(Json& json, const Node& node) {
    json["node"] = or_null(node.name);
    json["arch"] = or_null(node.arch);
    json["cpu_model"] = node.cpu_model;
    json["microarch"] = node.microarch;
    json["features"] = or_null(node.features);
    json["sockets"] = node.sockets;
    json["cores"] = node.cores;
    json["threads"] = node.threads;
    json["numa_nodes"] = node.numa_nodes;
    json["memory_mib"] = node.memory_mib;
    json["os"] = node.os;
    json["glibc"] = node.glibc;
    json["glibcxx"] = node.glibcxx;
    json["cxxabi"] = node.cxxabi;
    json["gpus"] = node.gpus;
    json["gpu_status"] = node.gpu_status;
    json["gpu_driver"] = node.gpu_driver;
    json["partitions"] = node.partitions;
    json["from_slurm"] = node.from_slurm;
    json["inferred_from"] = node.inferred_from;
    json["warnings"] = node.warnings;
}

void from_json(const Json& json, Node& node) {
    json.at("node").get_to(node.name);
    json.at("arch").get_to(node.arch);
    json.at("features").get_to(node.features);
    read_field(json, "cpu_model", node.cpu_model);
    read_field(json, "microarch", node.microarch);
    read_field(json, "sockets", node.sockets);
    read_field(json, "cores", node.cores);
    read_field(json, "threads", node.threads);
    read_field(json, "numa_nodes", node.numa_nodes);
    read_field(json, "memory_mib", node.memory_mib);
    read_field(json, "os", node.os);
    read_field(json, "glibc", node.glibc);
    read_field(json, "glibcxx", node.glibcxx);
    read_field(json, "cxxabi", node.cxxabi);
    read_field(json, "gpus", node.gpus);
    read_field(json, "gpu_status", node.gpu_status);
    read_field(json, "gpu_driver", node.gpu_driver);
    read_field(json, "partitions", node.partitions);
    read_field(json, "from_slurm", node.from_slurm);
    read_field(json, "inferred_from", node.inferred_from);
    read_field(json, "warnings", node.warnings);
}

void to_json(Json& json, const GpuCode& code) {
    json = {{"cubin", code.cubin}, {"ptx", code.ptx}, {"exact", code.exact}};
}

void from_json(const Json& json, GpuCode& code) {
    read_field(json, "cubin", code.cubin);
    read_field(json, "ptx", code.ptx);
    read_field(json, "exact", code.exact);
}

void to_json(Json& json, const Requirements& needs) {
    json["arch"] = or_null(needs.arch);
    json["features"] = needs.features;
    json["glibc"] = needs.glibc;
    json["glibcxx"] = needs.glibcxx;
    json["cxxabi"] = needs.cxxabi;
    json["system_glibcxx"] = needs.system_glibcxx;
    json["system_cxxabi"] = needs.system_cxxabi;
    json["python"] = needs.python;
    json["python_abi"] = needs.python_abi;
    json["cxx11_abi"] = needs.cxx11_abi;
    json.update(Json(needs.gpu_code.empty() ? GpuCode{} : needs.gpu_code[0]));
    json["more_gpu_code"] = std::vector(needs.gpu_code.begin() + (needs.gpu_code.empty() ? 0 : 1),
                                        needs.gpu_code.end());
    json["needs_driver"] = needs.needs_driver;
    json["cuda"] = needs.cuda;
    json["driver"] = needs.driver;
    json["jit_driver"] = needs.jit_driver;
    json["faults"] = needs.faults;
    json["uncertain"] = needs.uncertain;
    json["doubts"] = needs.doubts;
}

void from_json(const Json& json, Requirements& needs) {
    json.at("features").get_to(needs.features);
    read_field(json, "arch", needs.arch);
    read_field(json, "more_gpu_code", needs.gpu_code);
    if (const auto main = json.get<GpuCode>(); !main.empty())
        needs.gpu_code.insert(needs.gpu_code.begin(), main);
    read_field(json, "glibc", needs.glibc);
    read_field(json, "glibcxx", needs.glibcxx);
    read_field(json, "cxxabi", needs.cxxabi);
    read_field(json, "system_glibcxx", needs.system_glibcxx);
    read_field(json, "system_cxxabi", needs.system_cxxabi);
    read_field(json, "python", needs.python);
    read_field(json, "python_abi", needs.python_abi);
    read_field(json, "cxx11_abi", needs.cxx11_abi);
    read_field(json, "needs_driver", needs.needs_driver);
    read_field(json, "cuda", needs.cuda);
    read_field(json, "driver", needs.driver);
    read_field(json, "jit_driver", needs.jit_driver);
    read_field(json, "faults", needs.faults);
    read_field(json, "uncertain", needs.uncertain);
    read_field(json, "doubts", needs.doubts);
}

void to_json(Json& json, const Base& base) {
    json = {{"prefix", base.prefix},   {"python", base.python},
            {"abi", base.abi},         {"site_packages", base.site_packages},
            {"modules", base.modules}, {"search_paths", base.search_paths}};
}

void from_json(const Json& json, Base& base) {
    base = {json.at("prefix"), json.at("python"), json.at("abi"), json.at("site_packages")};
    read_field(json, "modules", base.modules);
    read_field(json, "search_paths", base.search_paths);
}

void to_json(Json& json, const BuildName& name) {
    json = {{"package", name.package},
            {"version", name.version},
            {"level", name.level},
            {"target", name.target}};
    if (!name.system.empty()) json["system"] = name.system;
}

void from_json(const Json& json, BuildName& name) {
    name = {json.at("package"), json.at("version"), json.at("level"), json.at("target")};
    read_field(json, "system", name.system);
}

void to_json(Json& json, const PublishedBuild& build) {
    json = build.name;
    json["description"] = build.description;
    json["recipe"] = build.recipe;
    json["base"] = build.base;
    json["directory"] = build.directory;
    json["imports"] = build.imports;
    json["requires"] = build.needs;
    json["openmp"] = build.uses_openmp;
    json["origin"] = build.origin;
    // Each start of Python reads the index, so what most builds lack is left out.
    for (const auto& [key, list] : {std::pair("with", &build.extra_packages),
                                    {"withdrawn_from", &build.withdrawn_from},
                                    {"intra_variables", &build.threads.intra},
                                    {"inter_variables", &build.threads.inter},
                                    {"counting_libraries", &build.threads.libraries},
                                    {"cpu_counters", &build.threads.cpu_counters}}) {
        if (!list->empty()) json[key] = *list;
    }
    if (build.is_held_to_cpu) json["held_to_cpu"] = true;
}

void from_json(const Json& json, PublishedBuild& build) {
    json.get_to(build.name);
    json.at("base").get_to(build.base);
    json.at("requires").get_to(build.needs);
    read_field(json, "description", build.description);
    read_field(json, "recipe", build.recipe);
    read_field(json, "directory", build.directory);
    read_field(json, "imports", build.imports);
    read_field(json, "openmp", build.uses_openmp);
    build.origin = build.recipe ? Origin::compiled : Origin::imported;
    read_field(json, "origin", build.origin);
    read_field(json, "with", build.extra_packages);
    read_field(json, "withdrawn_from", build.withdrawn_from);
    read_field(json, "intra_variables", build.threads.intra);
    read_field(json, "inter_variables", build.threads.inter);
    read_field(json, "counting_libraries", build.threads.libraries);
    read_field(json, "cpu_counters", build.threads.cpu_counters);
    read_field(json, "held_to_cpu", build.is_held_to_cpu);
}

void to_json(Json& json, const RetiredBuild& retired) {
    json = retired.build;
    json["since"] = retired.since;
    json["next_job"] = retired.next_job;
}

void from_json(const Json& json, RetiredBuild& retired) {
    retired = {json.get<PublishedBuild>(), json.at("since")};
    read_field(json, "next_job", retired.next_job);
}

void to_json(Json& json, const Series& series) {
    json = {{"package", series.package}, {"name", series.name}, {"version", series.version}};
}

void from_json(const Json& json, Series& series) {
    series = {json.at("package"), json.at("name"), json.at("version")};
}

void to_json(Json& json, const ThreadPolicy& policy) {
    json = {{"inter", policy.inter},
            {"login_cpus", policy.login_cpus},
            {"intra_uses_smt", policy.intra_uses_smt},
            {"blas_uses_smt", policy.blas_uses_smt}};
}

void from_json(const Json& json, ThreadPolicy& policy) {
    read_field(json, "inter", policy.inter);
    read_field(json, "login_cpus", policy.login_cpus);
    read_field(json, "intra_uses_smt", policy.intra_uses_smt);
    read_field(json, "blas_uses_smt", policy.blas_uses_smt);
}

void to_json(Json& json, const Catalog& catalog) {
    json = {{"series", catalog.series},
            {"builds", catalog.builds},
            {"retired", catalog.retired},
            {"threads", catalog.threads},
            {"levels", catalog.levels}};
}

void from_json(const Json& json, Catalog& catalog) {
    json.at("series").get_to(catalog.series);
    json.at("builds").get_to(catalog.builds);
    read_field(json, "retired", catalog.retired);
    read_field(json, "threads", catalog.threads);
    read_field(json, "levels", catalog.levels);
}

}  // namespace tfhpc
