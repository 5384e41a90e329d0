#include "kernels/opencl/backend.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <ranges>

#include "kernels/errors.hpp"
#include "kernels/opencl/allocations.hpp"
#include "kernels/opencl/gemm.hpp"
#include "kernels/opencl/kind.hpp"
#include "kernels/opencl/target.hpp"
#include "kernels/text.hpp"

namespace trainsoak::opencl {
namespace {

alignas(uint32_t) constexpr unsigned char kModule[] = {
#embed "kernels.spv"
};

// The loader passes over a driver that does not load, without a word.
void refuse_listed_drivers() {
  std::vector<std::string> names;
  std::error_code absent;
  for (const auto& file : std::filesystem::directory_iterator(std::getenv("OCL_ICD_VENDORS"), absent)) {
    if (file.path().extension() == ".icd") names.push_back(file.path().filename());
  }
  if (!names.empty())
    throw NoGpu(std::format(
        "the OpenCL driver named in {} did not load, or has no device; try `ldd` on the library that it names",
        join(names, " and ")));
}

std::vector<cl_device_id> all_devices() {
  // conda-forge's loader would look only in the folder into which it was installed.
  setenv("OCL_ICD_VENDORS", "/etc/OpenCL/vendors", 0);
  cl_uint count = 0;
  if (const cl_int status = clGetPlatformIDs(0, nullptr, &count); status != CL_PLATFORM_NOT_FOUND_KHR)
    check(status, "clGetPlatformIDs");
  if (count == 0) refuse_listed_drivers();
  if (count == 0)
    throw Unsupported("no OpenCL driver is installed; `trainsoak stacks add pocl=7.1` gives one that runs on the CPU");
  std::vector<cl_platform_id> platforms(count);
  check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    const cl_int status = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    if (status == CL_DEVICE_NOT_FOUND) continue;
    check(status, "clGetDeviceIDs");
    devices.resize(devices.size() + count);
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, std::span(devices).last(count).data(), nullptr),
          "clGetDeviceIDs");
  }
  if (devices.empty()) throw Unsupported("no OpenCL driver sees a device");
  return devices;
}

bool has_extension(cl_device_id device, std::string_view name) {
  return std::format(" {} ", device_info<std::string>(device, CL_DEVICE_EXTENSIONS))
      .contains(std::format(" {} ", name));
}

// What our kernels need, and this device has not. A query that is newer than the device would be refused.
std::vector<std::string> wants_of(cl_device_id device) {
  const std::string version = device_info<std::string>(device, CL_DEVICE_VERSION).substr(0, 10);
  if (version < "OpenCL 2.1") return {std::format("OpenCL 2.1 (it has {})", version)};
  std::vector<std::string> wants;
  if (!device_info<std::string>(device, CL_DEVICE_IL_VERSION).contains("SPIR-V_1.")) wants.emplace_back("SPIR-V");
  if ((device_info<cl_device_svm_capabilities>(device, CL_DEVICE_SVM_CAPABILITIES) &
       CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) == 0)
    wants.emplace_back("shared virtual memory");
  if (version >= "OpenCL 3.0" && device_info<cl_bool>(device, CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT) == CL_FALSE)
    wants.emplace_back("the generic address space");
  if (device_info<cl_uint>(device, CL_DEVICE_ADDRESS_BITS) != 64) wants.emplace_back("64-bit addresses");
  if (device_info<std::string>(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" && !has_extension(device, "cles_khr_int64"))
    wants.emplace_back("64-bit integers");
  return wants;
}

DeviceDescription identify(cl_device_id device) {
  const auto platform = device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM);
  const std::string maker = text_from(
      "clGetPlatformInfo", [&](auto... rest) { return clGetPlatformInfo(platform, CL_PLATFORM_NAME, rest...); });
  DeviceDescription found{
      .model = device_info<std::string>(device, CL_DEVICE_NAME),
      .memory_bytes = static_cast<int64_t>(device_info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
      .libraries = library_versions(),
      .math = {{"platform", maker}},
      .driver = device_info<std::string>(device, CL_DRIVER_VERSION)};
  found.libraries["opencl"] = *found.driver;
  if ((device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0)
    found.threads = device_info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  if (has_extension(device, "cl_khr_pci_bus_info")) {
    const auto place = device_info<cl_device_pci_bus_info_khr>(device, CL_DEVICE_PCI_BUS_INFO_KHR);
    found.bus_id =
        std::format("{:04X}:{:02X}:{:02X}.{:X}", place.pci_domain, place.pci_bus, place.pci_device, place.pci_function);
  }
  found.uuid = has_extension(device, "cl_khr_device_uuid")
                   ? hexadecimal(device_info<std::array<uint8_t, CL_UUID_SIZE_KHR>>(device, CL_DEVICE_UUID_KHR))
                   : found.model + found.bus_id;
  if (const std::vector<std::string> wants = wants_of(device); !wants.empty())
    found.unfit = std::format("cannot take our kernels: {} {} lacks {}", maker, *found.driver, join(wants, " and "));
  return found;
}

class DeviceBackend final : public Backend {
 public:
  explicit DeviceBackend(cl_device_id device) : device_(device), description_(identify(device)) {
    if (description_.unfit) throw Unsupported(description_.model + " " + *description_.unfit);
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM,
        std::bit_cast<cl_context_properties>(device_info<cl_platform_id>(device, CL_DEVICE_PLATFORM))};
    context_ = create<Context>("clCreateContext", clCreateContext, properties.data(), 1, &device, nullptr, nullptr);
    build_module();
    for (const Precision precision : kKind.precisions) {
      if (!lacks(precision) && avoid_register_tiling(device, precision))
        description_.math["clblast_" + name_of(precision)] =
            "direct kernel only, since the tuned one (GEMMK=1) gives wrong products";
    }
  }

  // OpenCL does not say what others hold. A plan must also fit in one allocation.
  DeviceDescription describe() override {
    description_.free_bytes =
        std::min(static_cast<int64_t>(device_info<cl_ulong>(device_, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
                 description_.memory_bytes - held_buffers().allocated.value_or(0));
    return description_;
  }

  std::optional<std::string> lacks(Precision precision) override {
    if (precision == Precision::fp16 && !has_extension(device_, "cl_khr_fp16"))
      return "fp16 needs cl_khr_fp16, which this OpenCL device lacks";
    return kKind.never_has(precision);
  }

  std::unique_ptr<Target> make_target(const CompileOptions& options) override {
    return make_device_target({device_, context_.get(), module_.get()}, options);
  }

  DeviceMemory sample_memory() override { return held_buffers(); }
  void observe_allocations(AllocationObserver observer) override { observe_buffers(observer); }
  void leak(int64_t bytes) override {
    std::ignore =
        create<Memory>("clCreateBuffer", clCreateBuffer, context_.get(), CL_MEM_READ_WRITE, bytes, nullptr).release();
  }

 private:
  void build_module() {
    module_ =
        create<Module>("clCreateProgramWithIL", clCreateProgramWithIL, context_.get(), &kModule[0], sizeof kModule);
    const cl_int status = clBuildProgram(module_.get(), 1, &device_, "", nullptr, nullptr);
    if (status != CL_BUILD_PROGRAM_FAILURE) return check(status, "clBuildProgram");
    const std::string log = text_from("clGetProgramBuildInfo", [&](auto... rest) {
      return clGetProgramBuildInfo(module_.get(), device_, CL_PROGRAM_BUILD_LOG, rest...);
    });
    throw DeviceError("clBuildProgram refused our kernels: " +
                      boost::algorithm::replace_all_copy(log.substr(0, 500), "\n", " "));
  }

  cl_device_id device_;
  DeviceDescription description_;
  Context context_;
  Module module_;
};

}  // namespace

std::vector<DeviceDescription> list_devices() {
  return {std::from_range, std::views::transform(all_devices(), identify)};
}

std::unique_ptr<Backend> make_backend(int ordinal) {
  const std::vector<cl_device_id> devices = all_devices();
  if (ordinal >= std::ssize(devices))
    throw DeviceError(std::format("there is no opencl:{}; OpenCL sees {} devices", ordinal, devices.size()));
  return std::make_unique<DeviceBackend>(devices[ordinal]);
}

std::map<std::string, std::string> library_versions() { return {{"clblast", clblast_version()}}; }

}  // namespace trainsoak::opencl
