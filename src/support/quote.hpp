#pragma once

#include <string>
#include <string_view>

#include "support/text.hpp"

// Each function gives text that its language reads back as exactly the text passed in.
namespace tfhpc {

/// One word of a POSIX shell.
std::string shell_word(std::string_view text);
std::string shell_words(const Strings& texts);

/// One word of bash, on one line. Schedulers take a line inside quotes for a directive too, and
/// sbatch refuses a script with a carriage return.
std::string bash_word(std::string_view text);

/// A Lua string literal.
std::string lua_string(std::string_view text);

/// The value of an #SBATCH option. Throws InputError for what one line cannot hold.
std::string directive_value(std::string_view text);

/// Text for a one-line comment: control characters become blanks.
std::string one_line(std::string_view text);

}  // namespace tfhpc
