#include "kernels/cuda/descriptor.hpp"

#include <algorithm>
#include <array>
#include <ranges>

#include "kernels/cuda/runtime.hpp"
#include "kernels/errors.hpp"
#include "kernels/text.hpp"

namespace trainsoak::cuda {

void check(cudnnStatus_t status, std::string_view call, std::string_view subject) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 1024> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  const std::string message = std::format("{}{}{}: {} {}", call, subject.empty() ? "" : " for the ", subject,
                                          cudnnGetErrorString(status), detail.data());
  if (status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
    throw OutOfMemory(message);
  throw LibraryError(message);
}

struct Descriptor::Shared {
  std::vector<Descriptor> parts;  // outlive the descriptor
  Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor, "cudnnBackendDestroyDescriptor"> descriptor;
};

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : shared_(std::make_shared<Shared>()) {
  cudnnBackendDescriptor_t created = nullptr;
  check(cudnnBackendCreateDescriptor(type, &created), "cudnnBackendCreateDescriptor");
  shared_->descriptor.reset(created);
}

cudnnBackendDescriptor_t Descriptor::get() const { return shared_->descriptor.get(); }

Descriptor& Descriptor::set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts) {
  shared_->parts.append_range(parts);
  const std::vector handles(std::from_range, std::views::transform(parts, &Descriptor::get));
  return set_array(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles), static_cast<const void*>(handles.data()));
}

Descriptor& Descriptor::set_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                                  const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values),
        std::format("cudnnBackendSetAttribute {}", static_cast<int>(name)));
  return *this;
}

Descriptor& Descriptor::finalize() {
  check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the object behind the handle
bool Descriptor::try_finalize(std::string_view subject) {
  const cudnnStatus_t status = cudnnBackendFinalize(get());
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED) return false;
  check(status, "cudnnBackendFinalize", subject);
  return true;
}

int64_t Descriptor::get_into(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t most,
                             void* values) const {
  int64_t available = 0;
  check(cudnnBackendGetAttribute(get(), name, type, most, &available, values),
        std::format("cudnnBackendGetAttribute {}", static_cast<int>(name)));
  return values == nullptr ? available : std::min(available, most);
}

int64_t Descriptor::count(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const {
  return get_into(name, type, 0, nullptr);
}

std::vector<Descriptor> Descriptor::get_parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                              int64_t most) const {
  if (most == 0) return {};
  std::vector<Descriptor> parts;
  std::vector<cudnnBackendDescriptor_t> handles(most);
  for (cudnnBackendDescriptor_t& handle : handles) {
    handle = parts.emplace_back(type).get();
    parts.back().shared_->parts.push_back(*this);
  }
  const int64_t filled = get_into(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data()));
  parts.erase(parts.begin() + filled, parts.end());
  return parts;
}

}  // namespace trainsoak::cuda
