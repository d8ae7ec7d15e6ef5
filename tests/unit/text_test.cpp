#include "support/text.hpp"

#include "support/secrets.hpp"
#include "support/units.hpp"
#include "testing.hpp"

namespace tfhpc::testing {

TEST_CASE("text reads the same however it was saved") {
    using namespace std::string_literals;
    CHECK(normalise_text("\xEF\xBB\xBFx\r\ny\rz\n") == "x\ny\nz\n");
    CHECK(normalise_text("\xFF\xFEx\0\r\0\n\0\xE9\0"s) == "x\n\xC3\xA9");
    CHECK(normalise_text("\xFE\xFF\0x\x20\xAC\xD8\x3D\xDE\x00"s) ==
          "x\xE2\x82\xAC\xF0\x9F\x98\x80");
}

TEST_CASE("names and versions sort by their numbers") {
    CHECK(natural_less("n2", "n10"));
    CHECK(natural_less("tensorflow-1.9", "tensorflow-1.12"));
    CHECK(natural_less("n01", "n1") != natural_less("n1", "n01"));
    CHECK_FALSE(natural_less("n1", "n1"));
    CHECK(Version::parse("2.9") < Version::parse("2.17"));
    CHECK(Version::parse("2.17.0") == Version::parse("2.17"));
    for (const char* bad : {"", "2.", ".2", "2.x", "-1"}) CHECK_FALSE(Version::parse(bad));
}

TEST_CASE("a slip is matched to the nearest name, and nonsense to none") {
    CHECK(did_you_mean("partiton", {"account", "partition"}) == "Did you mean 'partition'?");
    CHECK(did_you_mean("CPUS", {"cpus"}) == "Did you mean 'cpus'?");
    CHECK(suggest("zzz", {"qos", "time"}, "keys") == "Known keys: qos, time.");
}

TEST_CASE("a plain name cannot leave its directory or pass for an option") {
    CHECK(is_plain_name("2.14.1+cpu-py3_9"));
    for (const char* bad : {"", "..", "a/b", "-a", ".a", "a b", "a@b", "a:b"}) {
        CHECK_FALSE(is_plain_name(bad));
    }
}

TEST_CASE("times mean what they mean to sbatch") {
    const std::map<std::string, int> minutes{
        {"90", 90},        {"10:30", 11}, {"1:30:00", 90},  {"1-00:00", 1440}, {"1-12", 2160},
        {"2-1:2:3", 2943}, {"2h", 120},   {" 1H 30m ", 90}, {"1.5 hours", 90}, {"45s", 1}};
    for (const auto& [text, value] : minutes) CHECK(parse_minutes(text).value_or(-1) == value);
    for (const char* bad :
         {"", "0", "-5", "1.5", "1h30", "1:2:3:4", "1-", "h", "2x", "9999999999999"}) {
        CHECK(parse_minutes(bad).value_or(-1) == -1);
    }
    CHECK(format_minutes(90) == "01:30:00");
    CHECK(format_minutes(1501) == "1-01:01:00");
}

TEST_CASE("sizes mean what they mean to sbatch") {
    const std::map<std::string, int> sizes{{"500", 500},     {"4G", 4096}, {"4 gb", 4096},
                                           {"1.5GiB", 1536}, {"1k", 1},    {"1T", 1048576}};
    for (const auto& [text, value] : sizes) CHECK(parse_mebibytes(text).value_or(-1) == value);
    for (const char* bad : {"", "0", "G", "4X", "4G4", "-1G", "1,5G", "1e9G"}) {
        CHECK(parse_mebibytes(bad).value_or(-1) == -1);
    }
    CHECK(format_mebibytes(4096) == "4G");
    CHECK(format_mebibytes(1536) == "1536M");
}

TEST_CASE("credentials are taken out of a program's words") {
    const Environment environment({{"https_proxy", "me:pw@proxy:3128"},
                                   {"API_TOKEN", "0123456789"},
                                   {"TOKENIZERS_PARALLELISM", "false"}});
    CHECK(without_secrets("https://a:b@c@host/x@y me:pw@proxy 0123456789 false pwd", environment) ==
          "https://host/x@y me:***@proxy *** false pwd");
    CHECK(without_credentials("https://host/t/ab-0123456789-0123456789/channel/t/x") ==
          "https://host/channel/t/x");
}

}  // namespace tfhpc::testing
