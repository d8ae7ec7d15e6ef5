#pragma once

#include "container/image.hpp"

namespace tfhpc {

/// Writes the Dockerfile or the definition into a directory, and beside it a folder with all that
/// it copies in. Replaces only what tfhpc wrote. Returns the first of those.
fs::path write_image_context(const Site& site, const Image& image, const fs::path& directory);

}  // namespace tfhpc
