#include "site/recipe.hpp"
#include "testing.hpp"

namespace tfhpc::testing {
namespace {

SiteConfig config_of(const std::string& text) {
    const TemporaryDirectory site;
    write_atomically(site.path() / "site.toml", text);
    return site_at(site.path()).config;
}

std::string config_error(const std::string& text) {
    return error_of([&] { config_of(text); });
}

Recipe recipe_of(const std::string& text, const std::string& name = "mine") {
    const TemporaryDirectory site;
    write_atomically(site.path() / "recipes" / (name + ".toml"), text);
    return load_recipe(name, site_at(site.path()).resources, parse_target("avx", shipped_levels()));
}

std::string recipe_error(const std::string& text) {
    return error_of([&] { recipe_of("extends = 'tensorflow-1.12'\n" + text); });
}

}  // namespace

TEST_CASE("site.toml reads the same with a BOM, CRLF and blank lines") {
    const auto config = config_of(
        "\xEF\xBB\xBF\r\nscheduler = 'Local'\r\n\r\n[build]\r\nnodes = 'b[1-2]'\r\ntime = 90\r\n");
    CHECK(config.scheduler == SchedulerKind::local);
    CHECK(config.build.nodes == Strings{"b1", "b2"});
    CHECK(config.build.size.minutes == 90);
}

TEST_CASE("each commented line of the shipped site.toml is a valid setting") {
    std::string text;
    const auto shipped = site_at("/nonexistent").resources.shipped("site-config/site.toml");
    for (const auto& line : split(read_file(shipped, mebibyte), '\n')) {
        const auto parts = words(line);
        const bool is_setting = (parts.size() > 2 && parts[2] == "=") || line.starts_with("# [[");
        text += (is_setting ? line.substr(2) : line) + '\n';
    }
    CHECK(config_of(text).jobs.module == "tensorflow/1.x");
}

TEST_CASE("a mistake in site.toml names its line, its cause and the next step") {
    CHECK(config_error("[slurm]\n\npartiton = 'a'") ==
          Mentions{"site.toml:3: slurm.partiton is not a known key. Did you mean 'partition'?"});
    CHECK(config_error("[build]\ncpus = 0") == Mentions{"site.toml:2: build.cpus must be a whole"});
    CHECK(config_error("[build]\nmemory = 'lots'") == Mentions{"build.memory is not a size"});
    CHECK(config_error("[build]\nnodes = 'n[1'") == Mentions{"site.toml:2: build.nodes"});
    CHECK(config_error("[build]\nscratch = '~/x'") == Mentions{"only a shell expands"});
    CHECK(config_error("build = 1") == Mentions{"build must be a table"});
    CHECK(config_error("\nscheduler = slurm") == Mentions{"site.toml:2:13:"});
}

TEST_CASE("settings past the limits are refused") {
    CHECK(config_error(join(Strings(20, "a"), ".") + " = 1") == Mentions{"8 levels"});
    CHECK(config_error(join(Strings(200'000, "a"), ".") + " = 1") == Mentions{"dots on a line"});
    CHECK(config_error("a = " + std::string(100'000, '[')) == Mentions{"site.toml:1:"});
    CHECK(config_error(std::string(2 * mebibyte, '\n')) == Mentions{"limit of 1 MiB"});
}

TEST_CASE("a recipe changes only what it names in the one that it extends") {
    const auto recipe = recipe_of(
        "extends = 'tensorflow-1.12'\nsuffix = 'xla'\n[base]\nprefix = '/opt/py'\n"
        "[toolchain]\ngcc = '/opt/gcc'\n[configure]\nTF_ENABLE_XLA = true\n",
        "tensorflow-1.12");
    CHECK(recipe.version == "1.12.3-xla");
    CHECK(recipe.base_conda.empty());
    CHECK(recipe.tool("gcc")->path->string() == "/opt/gcc");
    CHECK(recipe.tool("bazel")->name() == "bazel-0.18.0");
    CHECK(contains(recipe.configure, std::pair<std::string, std::string>("TF_ENABLE_XLA", "1")));
    CHECK(contains(recipe.configure, std::pair<std::string, std::string>("TF_NEED_CUDA", "0")));
    CHECK(fs::exists(recipe.proof));
    CHECK_FALSE(recipe.tested);
}

TEST_CASE("three dots in a list stand for what is inherited, and a later pin wins") {
    const auto recipe = recipe_of(
        "extends = 'tensorflow-1.12'\nbase.conda = ['...', 'numpy=1.15']\nbuild.flags = ['-a', "
        "'...']");
    CHECK(contains(recipe.base_conda, "numpy=1.15"));
    CHECK_FALSE(contains(recipe.base_conda, "numpy>=1.13.3,<1.17"));
    CHECK(Strings(recipe.flags.begin(), recipe.flags.begin() + 2) ==
          Strings{"-a", "--linkopt=-lrt"});
}

TEST_CASE("a recipe takes its module's Python, if its limits allow that") {
    auto recipe = recipe_of("extends = 'tensorflow-2.19'");
    recipe.prefer_python(*Version::parse("3.13"));
    CHECK(contains(recipe.base_conda, "python=3.12"));
    recipe.prefer_python(*Version::parse("3.11"));
    CHECK(contains(recipe.base_conda, "python=3.11"));
    CHECK(recipe.description == Mentions{"for Python 3.11"});
}

TEST_CASE("a version in a range stands for all that start with it") {
    const auto holds = [](const char* range, const char* version) {
        return VersionRange::parse(range)->holds(*Version::parse(version));
    };
    CHECK(holds(">=1.13.3,<=1.18", "1.18.5"));
    CHECK_FALSE(holds(">=0.15,<0.19", "0.19.1"));
    CHECK(holds(">=3.16", "3"));
    CHECK(holds("2.7|>=3.3", "2.7.18"));
    CHECK_FALSE(holds("2.7|>=3.3", "3.2"));
    for (const char* bad : {"", "=>1", "1,", "a", "1||2"}) CHECK_FALSE(VersionRange::parse(bad));
}

TEST_CASE("a mistake in a recipe names its line, its cause and the next step") {
    CHECK(recipe_error("version = 3.10") ==
          Mentions{"mine.toml:2: version must be text in quotes"});
    CHECK(recipe_error("package = '../x'") == Mentions{"mine.toml:2: package cannot be part"});
    CHECK(recipe_error("[toolchain]\ngcc = '4'") == Mentions{"or one of: 7.3, 9.5"});
    CHECK(recipe_error("[source]\npath = 'gone'") == Mentions{"mine.toml:3: source.path names"});
    CHECK(recipe_error("[source]\nurl = 'file:///a'") == Mentions{"source.sha256 is missing"});
    CHECK(recipe_error("base.python = 3.10") == Mentions{"as a number, 3.10 would be 3.1"});
    CHECK(recipe_error("features.xal = true") == Mentions{"Did you mean 'xla'?"});
    CHECK(recipe_error("features.cdua = false") == Mentions{"Did you mean 'cuda'?"});
    CHECK(recipe_error("when.cdua.build.cpus = 1") == Mentions{"mine.toml:2: when.cdua names no"});
    CHECK(recipe_error("when.avx_2.build.cpus = 1") == Mentions{"Did you mean 'avx2'?"});
    CHECK(recipe_error("when.sm_70.build.cpus = 1") == Mentions{"Did you mean 'sm70'?"});
    CHECK(recipe_error("when.sm70.build.cpus = 1\nwhen.verbs.build.cpus = 1") == "no error");
    CHECK(recipe_error("verify.pyhton = false") == Mentions{"Did you mean 'python'?"});
    CHECK(recipe_error("when.cuda.verify.capabilites = false") == Mentions{"'capabilities'?"});
    CHECK(recipe_error("prepare.none = false") == Mentions{"drops a step that there is not"});
    CHECK(recipe_error("when.cuda.base.python = '2.7'") ==
          Mentions{"when.cuda.base is not a known key"});
    CHECK(recipe_error("[configure]\n'A;b' = 1") == Mentions{"environment variable"});
    CHECK(error_of([] { recipe_of("extends = 'mine'"); }) == Mentions{"circle"});
    CHECK(error_of([] { recipe_of("extends = 'example-po'"); }) == Mentions{"'example-op'?"});
}

}  // namespace tfhpc::testing
