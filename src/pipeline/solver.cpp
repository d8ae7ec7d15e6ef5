#include "pipeline/solver.hpp"

#include "site/proxy.hpp"
#include "support/json.hpp"
#include "support/process.hpp"
#include "support/secrets.hpp"

namespace tfhpc {
namespace {

/// The first error in micromamba's log, which says the most.
std::string first_error(const Json& answer) {
    for (const auto& entry : answer.value("log_history", Json::array())) {
        if (contains(Strings{"error", "critical"}, entry.value("level", "")))
            return entry.value("message", "");
    }
    return "";
}

std::string first_lines(const std::string& text, std::size_t count) {
    auto lines = split(trim(text), '\n');
    if (lines.size() > count) {
        lines.resize(count);
        lines.emplace_back("    ...");
    }
    return join(lines, "\n");
}

}  // namespace

fs::path mamba_program(const Environment& environment) {
    for (const char* name : {"micromamba", "mamba"}) {
        if (const auto found = environment.find_program(name)) return *found;
    }
    throw Error("neither micromamba nor mamba is on PATH",
                "Install micromamba, which is one file (https://mamba.readthedocs.io).");
}

std::string channel_url(const Site& site) {
    auto channel = site.config.build.channel;
    if (channel.ends_with('/')) channel.pop_back();
    if (has_substring(channel, "://")) return channel;
    // micromamba knows what a name stands for, by the admin's own settings too.
    auto environment = site.environment;
    environment.set("CONDA_CHANNELS", channel);
    const auto said = run_program({{mamba_program(environment), "info", "--json"}, environment});
    const auto answer = Json::parse(said.output, nullptr, false);
    const auto urls = answer.is_object() ? answer.value("channels", Strings{}) : Strings{};
    if (urls.empty()) {
        throw Error("micromamba does not say where the channel " + channel + " is",
                    "Give its URL as build.channel in site.toml.");
    }
    return urls[0].substr(0, urls[0].rfind('/'));
}

Solver::Solver(const Site& site)
    : environment_(environment_with_proxy(site)),
      program_(mamba_program(site.environment)),
      channel_(site.config.build.channel) {}

Solver::Solver(const Site& site, const Solution& fetched) : Solver(site) {
    const auto channel = scratch_.path() / "fetched";
    std::map<std::string, Json> indexes{{"noarch", Json::object()}};
    for (const auto& package : fetched.packages) {
        const auto name = package.file_name();
        indexes[package.subdir][name.ends_with(".conda") ? "packages.conda" : "packages"][name] =
            package;
        urls_[package.sha256] = package.url;
    }
    for (const auto& [subdir, index] : indexes)
        write_atomically(channel / subdir / "repodata.json", json_text(index));
    channel_ = "file://" + channel.string();
    environment_.set("CONDA_PKGS_DIRS", scratch_.path() / "cache");
}

Json Solver::ask(Strings arguments, const std::string& platform,
                 const Environment& environment) const {
    arguments.insert(arguments.begin(), program_);
    arguments.insert(arguments.begin() + 2, {"--json", "--override-channels", "--channel", channel_,
                                             "--platform", platform});
    const auto outcome = run_program({arguments, environment});
    const auto answer = Json::parse(outcome.output, nullptr, false);
    auto said = answer.is_object() ? first_error(answer) : "";
    if (said.empty()) said = outcome.errors;
    said = without_secrets(said, environment);
    if (answer.is_object() && (outcome.status == 0 || answer.contains("solver_problems"))) {
        auto whole = answer;
        whole["said"] = said;
        return whole;
    }
    // If a search works, the channel is fine and the request is at fault.
    if (arguments[1] == "create") {
        ask({"search", "python"}, platform, environment);
        throw InputError("micromamba cannot take the request: " + first_lines(said, 2),
                         "Write each --with as conda does, such as pandas or 'scikit-learn<1.6'.");
    }
    throw ChannelUnreachable(
        "cannot read the index of " + without_credentials(channel_) + ": " +
            first_lines(said.substr(0, said.find("If you run into")), 4),
        "Check the network, the proxy variables and build.channel in site.toml, and run the "
        "command "
        "again. Without a network, run `tfhpc fetch PACKAGE/VERSION -o DIR` elsewhere first.");
}

const std::vector<CondaPackage>& Solver::search(const std::string& platform,
                                                const std::string& name) {
    const Strings key{platform, name};
    if (!searches_.contains(key)) {
        const auto answer = ask({"search", name}, platform, environment_);
        searches_[key] = answer.at("result").at("pkgs").get<std::vector<CondaPackage>>();
    }
    return searches_.at(key);
}

const Answer& Solver::solve(const Machine& machine, const Strings& specs, const Strings& pins) {
    const std::tuple key(machine, specs, pins);
    if (answers_.contains(key)) return answers_.at(key);
    auto environment = environment_;
    environment.set("CONDA_OVERRIDE_ARCHSPEC", machine.archspec);
    environment.set("CONDA_OVERRIDE_GLIBC", machine.glibc.text());
    environment.set("CONDA_OVERRIDE_CUDA", machine.cuda ? machine.cuda->text() : "");
    if (!pins.empty()) environment.set("MAMBA_PINNED_PACKAGES", join(pins, ","));
    Strings arguments{"create", "--dry-run", "--yes", "--prefix", scratch_.path() / "none"};
    append(arguments, specs);
    const auto said = ask(arguments, machine.platform, environment);

    Answer answer;
    if (said.value("success", false)) {
        answer.solution = {said.at("actions").at("LINK").get<std::vector<CondaPackage>>()};
        for (auto& package : answer.solution->packages) {
            if (urls_.contains(package.sha256)) package.url = urls_.at(package.sha256);
        }
    } else {
        constexpr std::size_t most_lines = 14;
        answer.why_not = first_lines(said.at("said"), most_lines);
    }
    return answers_[key] = std::move(answer);
}

}  // namespace tfhpc
