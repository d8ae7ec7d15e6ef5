#pragma once

#include "audit/elf_image.hpp"
#include "model/cuda.hpp"
#include "model/requirements.hpp"

namespace tfhpc {

class JsonFields;

/// The cubins and PTX in one file.
struct GpuFindings {
    GpuCode code;
    std::optional<Version> highest;  ///< major capability
    std::optional<Version> ptx_language;
    std::optional<Version> release;  ///< of CUDA, as a cubin names it
};

void list_fields(JsonFields& field, GpuFindings& gpu);

GpuFindings find_gpu_code(const ElfImage& image);

/// Adds a file's GPU code to `needs`, with the CUDA release and driver that it requires.
void add_gpu_needs(const ElfImage& image, const GpuFindings& gpu, const CudaTable& releases,
                   Requirements& needs);

}  // namespace tfhpc
