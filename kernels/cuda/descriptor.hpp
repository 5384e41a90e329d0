#pragma once

#include <cudnn.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace trainsoak::cuda {

void check(cudnnStatus_t status, std::string_view call, std::string_view subject = {});

// One object of cuDNN's graph API. Copies share it, and it keeps alive the descriptors that it was given.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <class Value>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const Value& value) {
    return set_array(name, type, 1, static_cast<const void*>(&value));
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<int64_t>& values) {
    return set_array(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
  }
  Descriptor& set(cudnnBackendAttributeName_t name, const Descriptor& part) { return set(name, std::vector{part}); }
  Descriptor& set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& parts);
  Descriptor& set_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t count,
                        const void* values);

  Descriptor& finalize();
  // False if cuDNN does not support it. Any other status throws.
  [[nodiscard]] bool try_finalize(std::string_view subject);

  // Up to `most` values.
  template <class Value>
  [[nodiscard]] std::vector<Value> get_array(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                             int64_t most) const {
    std::vector<Value> values(most);
    values.resize(get_into(name, type, most, static_cast<void*>(values.data())));
    return values;
  }
  [[nodiscard]] int64_t get_number(cudnnBackendAttributeName_t name) const {
    return get_array<int64_t>(name, CUDNN_TYPE_INT64, 1).at(0);
  }
  // Has cuDNN fill in up to `most` new descriptors.
  [[nodiscard]] std::vector<Descriptor> get_parts(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                                                  int64_t most) const;
  [[nodiscard]] int64_t count(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const;

  [[nodiscard]] cudnnBackendDescriptor_t get() const;

 private:
  struct Shared;
  int64_t get_into(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, int64_t most,
                   void* values) const;

  std::shared_ptr<Shared> shared_;
};

}  // namespace trainsoak::cuda
