#include "support/dates.hpp"

#include <array>

namespace tfhpc {
namespace {

std::string in_local_time(std::time_t time, const char* format) {
    std::tm parts{};
    ::localtime_r(&time, &parts);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

std::string format_date(std::int64_t unix_time) {
    return in_local_time(unix_time, "%F");
}

std::string format_time(std::int64_t unix_time) {
    return in_local_time(unix_time, "%FT%T%z");
}

bool is_date(std::string_view text) {
    std::tm parts{};
    parts.tm_hour = 12;
    // mktime turns 30 February into a day in March, which then reads back as another text.
    return text.size() == std::string_view("2027-03-31").size() &&
           ::strptime(std::string(text).c_str(), "%F", &parts) != nullptr &&
           format_date(std::mktime(&parts)) == text;
}

}  // namespace tfhpc
