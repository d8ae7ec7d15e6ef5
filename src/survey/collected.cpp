#include "survey/collected.hpp"

#include "model/json.hpp"

namespace tfhpc {
namespace {

/// What one host printed, with the numbers of its lines in the file.
using Stream = std::vector<std::pair<std::size_t, std::string>>;

bool is_rule(std::string_view line) {
    return line.size() > 3 && line.find_first_not_of('-') == std::string_view::npos;
}

/// Takes "HOST: " off a line, and returns the host. clush and pdsh put their own name before it in
/// their errors.
std::string take_label(std::string& line) {
    const auto colon = line.find(':');
    auto label = line.substr(0, colon);
    const bool is_collector = label == "clush" || label.starts_with("pdsh@");
    if (colon == std::string::npos || label == "tfhpc" || !(is_collector || is_plain_name(label)))
        return "";
    line = trim(line.substr(colon + 1));
    return is_collector ? take_label(line) : label;
}

/// Sorts the lines by the host that printed them. Lines without a label have an empty key.
std::map<std::string, Stream> by_host(const std::string& text) {
    std::map<std::string, Stream> streams;
    std::string heading;
    const auto lines = split(text, '\n');
    for (std::size_t i = 0; i < lines.size(); ++i) {
        std::string line(trim(lines[i]));
        if (is_rule(line) && i + 2 < lines.size() && is_rule(trim(lines[i + 2]))) {
            heading = trim(lines[i + 1].substr(0, lines[i + 1].find(" (")));
            i += 2;
        } else if (!line.empty()) {
            const auto label = heading.empty() ? take_label(line) : heading;
            streams[label].emplace_back(i + 1, line);
        }
    }
    return streams;
}

/// How many more brackets a line of JSON opens than it closes.
int opened_by(std::string_view line) {
    int depth = 0;
    bool quoted = false;
    for (std::size_t i = 0; i < line.size(); ++i) {
        const char c = line[i];
        if (quoted && c == '\\') ++i;
        if (c == '"') quoted = !quoted;
        if (!quoted && (c == '{' || c == '[')) ++depth;
        if (!quoted && (c == '}' || c == ']')) --depth;
    }
    return depth;
}

/// Whether a line is from standard error, which a collector may put in the middle of the JSON.
bool is_message(const std::string& line) {
    return !line.empty() && std::isalpha(static_cast<unsigned char>(line[0])) != 0 &&
           !contains(words("null true false"), line.substr(0, line.find_first_of(" ,]}")));
}

class Collector {
public:
    Collector(const std::string& origin, const Interpreter& interpret, Collected& collected)
        : origin_(origin), interpret_(interpret), collected_(collected) {}

    void read(const std::string& host, const Stream& stream) {
        bool has_survey = false;
        for (auto line = stream.begin(); line != stream.end();) {
            const auto& text = line->second;
            if (!text.starts_with('{') && !text.starts_with("[{") && text != "[") {
                ++line;
                continue;
            }
            const auto place = origin_ + ':' + std::to_string(line->first) +
                               (host.empty() ? "" : " (" + host + ")");
            std::string value;
            int depth = 0;
            do {
                if (!is_message(line->second)) value += line->second + '\n';
                if (!is_message(line->second)) depth += opened_by(line->second);
            } while (++line != stream.end() && depth > 0 && !starts_a_survey(line, stream, depth));
            take_text(value, place, host);
            has_survey = true;
        }
        if (!has_survey && !host.empty()) collected_.silent[host] = stream.front().second;
    }

private:
    /// Detects a new survey after one that was cut short: its brace stands where JSON allows only a
    /// key.
    static bool starts_a_survey(Stream::const_iterator line, const Stream& stream, int depth) {
        const auto next = std::next(line);
        return line->second == "{" && next != stream.end() &&
               next->second.starts_with("\"node\"") &&
               !(depth <= 2 &&
                 (std::prev(line)->second.ends_with('[') || std::prev(line)->second == "},"));
    }

    void take_text(const std::string& text, const std::string& place, const std::string& host) {
        const auto* hint = "Give the whole output of `tfhpc survey --json`.";
        try {
            const auto json = parse_json(text, place);
            const auto& list = json.is_object() ? json.value("nodes", Json::array({json})) : json;
            for (const auto& item : list) take(item, place, host);
        } catch (const Error& error) {
            collected_.faults.emplace_back(error.what(),
                                           error.hint().empty() ? hint : error.hint());
        } catch (const Json::exception& error) {
            const std::string why = error.what();
            collected_.faults.emplace_back(
                place + ": not a survey:" + why.substr(why.find(']') + 1), hint);
        }
    }

    void take(const Json& json, const std::string& place, const std::string& host) {
        if (json.contains("error") && !json.contains("node")) {
            const std::string cause = json.at("error").at("cause");
            if (host.empty()) throw Error(place + " is a survey that failed: " + cause);
            collected_.silent[host] = cause;
            return;
        }
        if (json.value("format", 0) > record_format) {
            throw Error(place + " is of a newer format", "Use the newer tfhpc that wrote it.");
        }
        auto node =
            json.contains("topology") ? interpret_(json.get<Recording>()) : json.get<Node>();
        if (!is_plain_name(node.name) || node.features.empty()) {
            throw Error(place + ": the survey of '" + node.name +
                        "' has no usable name or no CPU features");
        }
        if (const auto [first, is_new] = hosts_.emplace(node.name, host); first->second != host) {
            throw Error(place + ": " + host + " and " + first->second + " both call themselves " +
                            node.name,
                        "Survey one of them with --name.");
        }
        collected_.nodes.push_back(std::move(node));
    }

    const std::string& origin_;
    const Interpreter& interpret_;
    Collected& collected_;
    std::map<std::string, std::string> hosts_;
};

}  // namespace

void collect_surveys(const std::string& text, const std::string& origin,
                     const Interpreter& interpret, Collected& collected) {
    const auto before = collected.nodes.size() + collected.faults.size();
    const auto silent = collected.silent;
    Collector collector(origin, interpret, collected);
    for (const auto& [host, stream] : by_host(text)) collector.read(host, stream);
    if (collected.nodes.size() + collected.faults.size() > before) return;
    collected.silent = silent;
    collected.faults.emplace_back(
        origin + " holds no survey",
        "Give the output of `tfhpc survey --json`; the plain report will not do.");
}

}  // namespace tfhpc
