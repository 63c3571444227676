#include "hdf5/row_reader.hpp"

#include "base/check.hpp"
#include "files/file_task.hpp"
#include "hdf5/dataset.hpp"

namespace hearth::detail {
namespace {

Index packed_rows(hid_t dataset) {
  const hdf5::Handle creation(H5Dget_create_plist(dataset), "read it");
  if (H5Pget_layout(creation) != H5D_CHUNKED || H5Pget_nfilters(creation) <= 0) return 1;
  hsize_t rows = 1;
  hdf5::checked(H5Pget_chunk(creation, 1, &rows));
  return std::max<Index>(static_cast<Index>(rows), 1);
}

}  // namespace

struct RowReader::State {
  void open(const std::vector<std::string>& names) {
    const hdf5::Silence silence;
    const hdf5::Handle file = open_file(task.path, hdf5::Access::read);
    for (const std::string& name : names) {
      const StoredArray& stored = *arrays.emplace_back(hdf5::open_stored(file, name));
      if (stored.shape().empty())
        fail<IOError>("\"{}\" is one value, with no axis of samples", name);
      fields.push_back(
          {stored.shape(), stored.dtype(), packed_rows(hdf5::open_dataset(file, name))});
      if (stored.shape()[0] != fields[0].shape[0]) {
        fail<IOError>("\"{}\" has {} samples, but \"{}\" has {}", names[0], fields[0].shape[0],
                      name, stored.shape()[0]);
      }
    }
  }

  FileTask task;
  std::vector<std::unique_ptr<StoredArray>> arrays = {};
  std::vector<Field> fields = {};
};

RowReader::RowReader(const char* op, const std::string& path, const std::vector<std::string>& names,
                     const Communicator& comm)
    : state_(std::make_unique<State>(State{{op, path, comm}})) {
  state_->task.together([&] {
    if (names.empty()) fail<ValueError>("{}: name at least one dataset", op);
    state_->open(names);
  });
  std::string seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Field& field = fields()[i];
    seen += fmt::format("{} {} {} {}\n", names[i], field.dtype, field.shape, field.packed_rows);
  }
  state_->task.check_same(seen, "the datasets here are not those of rank 0");
}

RowReader::~RowReader() = default;

const std::vector<RowReader::Field>& RowReader::fields() const { return state_->fields; }

void RowReader::read(std::size_t field, Index first, Index count, void* out) const {
  Slab slab(fields()[field].shape);
  slab.start[0] = first;
  slab.shape[0] = count;
  state_->arrays[field]->read(slab, static_cast<std::byte*>(out));
}

void RowReader::rethrow_together(const std::exception_ptr& error) const {
  state_->task.together([&] {
    if (error) std::rethrow_exception(error);
  });
}

}  // namespace hearth::detail
