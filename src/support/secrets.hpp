#pragma once

#include <string>

#include "support/environment.hpp"

namespace tfhpc {

/// Text without the `user:password@` of any URL in it, or the token of a conda channel.
std::string without_credentials(std::string text);

/// The same, and without what looks like a credential among the variables' values.
std::string without_secrets(std::string text, const Environment& environment);

}  // namespace tfhpc
