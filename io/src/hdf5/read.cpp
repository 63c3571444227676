#include "base/check.hpp"
#include "hdf5/attributes.hpp"
#include "hdf5/dataset.hpp"
#include "hdf5/hdf5.hpp"

namespace hearth::detail::hdf5 {
namespace {

class Datasets : public Container {
 public:
  explicit Datasets(const std::string& path) : file_(open_file(path, Access::read)) {}

  std::vector<std::string> names() const override { return dataset_names(file_); }
  std::unique_ptr<StoredArray> open(const std::string& name) const override {
    return open_stored(file_, name);
  }
  std::optional<int> mark(const std::string& name, const char* mark) const override {
    return read_integer_attribute(open_dataset(file_, name), mark);
  }

 private:
  Silence silence_;
  Handle file_;
};

}  // namespace

std::unique_ptr<Container> open_container(const std::string& path) {
  return std::make_unique<Datasets>(path);
}

}  // namespace hearth::detail::hdf5

namespace hearth::io {

namespace hdf5 = detail::hdf5;

DNDarray load_hdf5(const std::string& path, const std::string& dataset,
                   const LoadOptions& options) {
  const auto open = [&] { return hdf5::open_container(path)->open(dataset); };
  return detail::load_array({"load_hdf5", path, options.comm}, open, options);
}

StateDict load_hdf5_state(const std::string& path, const LoadStateOptions& options) {
  const auto open = [&] { return hdf5::open_container(path); };
  return detail::load_entries({"load_hdf5_state", path, options.comm}, open, options.device);
}

Attributes load_hdf5_attributes(const std::string& path, const std::string& object,
                                const Communicator& comm) {
  const hdf5::Silence silence;
  Attributes attributes;
  detail::FileTask{"load_hdf5_attributes", path, comm}.together([&] {
    const hdf5::Handle file = open_file(path, hdf5::Access::read);
    const hdf5::Handle owner(H5Oopen(file, object.c_str(), H5P_DEFAULT));
    if (!owner.valid()) {
      detail::fail<IOError>("there is no dataset or group \"{}\"; the file holds {}", object,
                            detail::list_names(hdf5::dataset_names(file)));
    }
    attributes = hdf5::read_attributes(owner);
  });
  return attributes;
}

}  // namespace hearth::io
