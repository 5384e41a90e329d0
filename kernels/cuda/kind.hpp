#pragma once

#include "kernels/backend_kind.hpp"

namespace trainsoak::cuda {

inline constexpr BackendKind kKind{
    .name = "cuda",
    .title = "CUDA",
    .place = BackendKind::Place::gpu,
    .workers = {{"cuda13", "CUDA 13", "libcudart.so.13"}, {"cuda12", "CUDA 12", "libcudart.so.12"}},
    .libraries_title = "CUDA libraries",
    .libraries = {{"libcudart."},
                  {"libcublas"},
                  {"libcudnn"},
                  {"libnvrtc"},
                  {"libcupti.", LibraryKind::Role::helper},
                  {"libnvJitLink.", LibraryKind::Role::helper}},
    .precisions = {Precision::fp32, Precision::tf32, Precision::bf16, Precision::fp16},
    .replays_graphs = true,
    .autotunes = true,
    .counter = "cupti",
    .counter_title = "CUPTI",
    .has_nvml = true};

}  // namespace trainsoak::cuda
