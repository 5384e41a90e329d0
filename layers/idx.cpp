#include "layers/idx.hpp"

#include <zlib.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <cstring>
#include <memory>

#include "kernels/text.hpp"
#include "layers/input.hpp"

namespace trainsoak {
namespace {

namespace fs = std::filesystem;

constexpr double kLargestIdxBytes = 0x1p33;

class IdxFile {
 public:
  explicit IdxFile(fs::path path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose) {
    if (!file_) fail(std::format("cannot be read: {}", std::strerror(errno)));
    const std::vector<uint8_t> magic = read(4);
    if (magic[0] != 0 || magic[1] != 0 || magic[3] == 0 || magic[3] > 5) {
      fail("byte 0: this is not an IDX file, plain or gzipped; download it again");
    }
    if (magic[2] != 8)
      fail(std::format("byte 2: the element type is {:#04x}; save it as unsigned bytes (0x08)", magic[2]));
    double bytes = 1;
    for (int axis = 0; axis < magic[3]; ++axis) {
      int64_t size = 0;
      for (const uint8_t byte : read(4)) size = size << 8 | byte;
      dims_.push_back(size);
      bytes *= static_cast<double>(size);
    }
    if (bytes == 0 || bytes > kLargestIdxBytes) {
      fail(std::format("byte 4: the sizes {} must come to between 1 byte and 8 GiB, and be big-endian", dims_));
    }
    payload_bytes_ = static_cast<int64_t>(bytes);
  }

  [[nodiscard]] const std::vector<int64_t>& dims() const { return dims_; }
  [[noreturn]] void fail(const std::string& problem) const { throw InputError(path_.string() + ": " + problem); }

  std::vector<uint8_t> payload() {
    std::vector<uint8_t> bytes = read(payload_bytes_);
    // Reading on also makes zlib check the archive's checksum.
    if (gzgetc(file_.get()) >= 0)
      fail(std::format("byte {}: goes on past the sizes {} in its header", position_, dims_));
    check_archive();
    return bytes;
  }

 private:
  void check_archive() {
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status != Z_OK)
      fail(std::format("byte {}: the gzip data is cut short or damaged; download it again", position_));
  }

  // In pieces, so that a header that lies costs no memory.
  std::vector<uint8_t> read(int64_t count) {
    std::vector<uint8_t> bytes;
    while (std::ssize(bytes) < count) {
      const int piece = static_cast<int>(std::min<int64_t>(count - std::ssize(bytes), 64 << 20));
      bytes.resize(bytes.size() + piece);
      const int got = gzread(file_.get(), &bytes[bytes.size() - piece], piece);
      position_ += std::max(got, 0);
      check_archive();
      if (got != piece) fail(std::format("byte {}: the file ends too soon; download it again", position_));
    }
    return bytes;
  }

  fs::path path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::vector<int64_t> dims_;
  int64_t payload_bytes_ = 0;
  int64_t position_ = 0;
};

// Names vary: train-images-idx3-ubyte.gz, train-images.idx3-ubyte, emnist-digits-test-labels-idx1-ubyte.
fs::path find_file(const fs::path& folder, bool test, const std::string& kind) {
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = boost::algorithm::to_lower_copy(entry.path().filename().string());
    const auto has = [&](const std::string& part) { return name.contains(part); };
    const bool is_data =
        entry.is_regular_file() && !name.starts_with('.') && (name.ends_with("ubyte") || name.ends_with(".gz"));
    if (is_data && has(kind) && (test ? has("t10k") || has("test") : has("train"))) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  if (found.size() == 2 && found[1] == found[0].string() + ".gz") found.pop_back();  // unpacked beside its archive
  if (found.size() == 1) return found.front();
  const std::string usual = std::format("{}-{}-idx{}-ubyte", test ? "t10k" : "train", kind, kind == "images" ? 3 : 1);
  if (found.empty())
    throw InputError("{}: holds no {}[.gz]; name the folder that has all four IDX files", folder.string(), usual);
  throw InputError("{}: both {} and {} could be {}; keep one set in a folder", folder.string(),
                   found[0].filename().string(), found[1].filename().string(), usual);
}

bool suits(std::vector<int64_t> sample, std::vector<int64_t> input) {
  if (input.size() == 1) {
    int64_t elements = 1;
    for (const int64_t size : sample) elements *= size;
    return elements == input.front();
  }
  std::ranges::rotate(input, input.begin() + 1);  // channels last, as IDX has them
  if (sample.size() + 1 == input.size()) sample.push_back(1);
  return sample == input;
}

LabelledImages read_set(const fs::path& folder, bool test, const Workload& workload, int64_t classes) {
  IdxFile images(find_file(folder, test, "images"));
  IdxFile labels(find_file(folder, test, "labels"));
  const std::vector<int64_t> sample(images.dims().begin() + 1, images.dims().end());
  if (!suits(sample, workload.inputs.front().shape)) {
    images.fail(std::format("its samples are {} and {} takes {}; change the workload's input", sample, workload.name,
                            workload.inputs.front().shape));
  }
  if (labels.dims() != std::vector{images.dims().front()}) {
    labels.fail(std::format("holds {} labels for {} images; take both files from one set", labels.dims(),
                            images.dims().front()));
  }
  LabelledImages set{images.payload(), labels.payload()};
  const auto highest = std::ranges::max_element(set.labels);
  if (*highest >= classes) {
    labels.fail(std::format("label {} is {}, and {} has {} classes; give its last layer {} outputs",
                            highest - set.labels.begin(), *highest, workload.name, classes, *highest + 1));
  }
  return set;
}

}  // namespace

Dataset read_idx_folder(const fs::path& folder, const Workload& workload) {
  if (!fs::is_directory(folder))
    throw InputError(folder.string() + ": is not a folder; name the one with the IDX files");
  const Labelling labels = build_model(workload, {{workload.batch, StepKind::infer}}, {}, 0).labels;
  if (workload.inputs.size() > 1 || workload.inputs.front().vocabulary > 0 || labels.loss != LossKind::cross_entropy ||
      labels.count() > 1)
    throw InputError(
        "{}: an IDX set has one image and one class for each sample, which {} does not take; leave out --data",
        folder.string(), workload.name);
  const int64_t classes = labels.classes;
  return {read_set(folder, false, workload, classes), read_set(folder, true, workload, classes)};
}

}  // namespace trainsoak
