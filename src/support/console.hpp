#pragma once

#include <string_view>

#include "support/error.hpp"
#include "support/text.hpp"

// Results go to standard output; progress, warnings and errors go to standard error.
namespace tfhpc {

void print_text(std::string_view text);
void print_line(std::string_view line = {});

/// Rows in aligned columns, without the blanks that would trail.
std::string format_table(const std::vector<Strings>& rows);

/// Each line of `text` with blanks before it.
std::string indented(std::string_view text, std::size_t width);

void report_progress(std::string_view line);
void report_warning(std::string_view text);
/// The standard library's errors name its own functions, and give no next step.
Error in_our_words(const std::exception& error);
/// Prints the cause, and the next step if it is an Error that has one.
void report_error(const std::exception& error);

}  // namespace tfhpc
