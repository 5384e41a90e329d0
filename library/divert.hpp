#pragma once

#include <map>
#include <string_view>

namespace trainsoak {

// While it lives, the loaded program's and libraries' calls of these functions go to ours. That needs no preloading: it
// rewrites the tables through which they call other libraries.
class Diversion {
 public:
  explicit Diversion(const std::map<std::string_view, void*>& functions);
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion();

 private:
  struct Change {
    void* before;
    void* after;
  };

  std::map<void**, Change> changes_;
};

}  // namespace trainsoak
