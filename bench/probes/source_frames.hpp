#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace trainsoak {

// One call in a stack, with nothing in it that says where anything lies on this machine.
struct SourceFrame {
  enum class Owner : uint8_t { user, library, runtime };

  Owner owner = Owner::library;
  std::string function{};  // empty if it has no name
  std::string file{};      // from the package or the working folder; empty without debug information
  int line = 0;
  std::string module{};  // the program or shared library; empty for Python
};

// Both ways, the innermost comes first.
struct PythonCall {
  std::string path;
  std::string function;
  int line;
};
std::vector<SourceFrame> python_frames(const std::vector<PythonCall>& calls);

struct NativeCall {
  std::string module;  // its path
  bool is_program;
  uint64_t address;  // of the return
  uint64_t offset;
};

// Reads symbols and debug information, once for each file.
class Symbolizer {
 public:
  enum class Of : uint8_t { this_process, another_process };

  explicit Symbolizer(Of whose) : whose_(whose) {}
  // Several where functions were inlined, the innermost first.
  std::vector<SourceFrame> frames_of(const NativeCall& call);

 private:
  Of whose_;
  std::map<std::string, void*> readers_;
};

// The C and C++ runtimes, CUDA's plumbing and our own probes, by file name.
bool is_plumbing(const std::string& module);
// Demangled, with no arguments of any kind.
std::string function_title(const char* symbol);

}  // namespace trainsoak
