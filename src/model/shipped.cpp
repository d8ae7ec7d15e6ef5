#include "model/shipped.hpp"

namespace tfhpc {

Strings shipped_levels_in_order() {
    return words(TFHPC_LEVELS);
}

std::string usual_package() {
    return TFHPC_USUAL_PACKAGE;
}

PackageThreads usual_threads() {
    return {words(TFHPC_USUAL_INTRA), words(TFHPC_USUAL_INTER)};
}

}  // namespace tfhpc
