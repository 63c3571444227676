// Several files as one array. The ranks share out the reading of the headers, and each then opens
// only the files that hold its part, one at a time.

#include "formats/joined.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/check.hpp"
#include "files/load.hpp"
#include "formats/format.hpp"

namespace hearth::detail {
namespace {

namespace fs = std::filesystem;

struct Part {
  std::string path;
  DType dtype = float32;
  Shape shape = {};
};

/// The NPY files of a folder, or if `is_named` those with named arrays. 2 comes before 10.
std::vector<std::string> files_of_folder(const std::string& folder, bool is_named) {
  std::vector<std::string> paths;
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; next != end; next.increment(error)) {
    const std::optional<Format> format = format_of_extension(next->path());
    const bool fits =
        is_named ? format == Format::hdf5 || format == Format::safetensors : format == Format::npy;
    if (fits && !next->path().filename().string().starts_with('.')) paths.push_back(next->path());
  }
  if (error) fail<IOError>("cannot list the folder \"{}\": {}", folder, error.message());
  if (paths.empty()) {
    fail<IOError>("the folder \"{}\" holds no {}", folder,
                  is_named ? ".h5, .hdf5, .nc, .nc4 or .safetensors files; .npy files take no name"
                           : ".npy files; for other formats, name the array");
  }
  std::ranges::sort(paths, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return paths;
}

/// Rank 0's view of the folders, since files may be appearing in them. Collective.
std::vector<Part> list_parts(const FileTask& task, const std::vector<std::string>& paths,
                             bool is_named) {
  std::string given;
  for (const std::string& path : paths) given += path + '\0';
  task.check_same(given, "rank 0 joins other files");
  std::string listing;
  task.together([&] {
    if (task.comm.rank() != 0) return;
    for (const std::string& path : paths) {
      std::error_code unreadable;
      const bool is_folder = fs::is_directory(path, unreadable);
      for (const auto& file : is_folder ? files_of_folder(path, is_named) : std::vector{path}) {
        listing += file + '\0';
      }
    }
  });
  listing = task.comm.broadcast(listing);
  std::vector<Part> parts;
  for (std::size_t start = 0; start < listing.size(); start += parts.back().path.size() + 1) {
    parts.push_back({listing.c_str() + start});
  }
  return parts;
}

/// Runs `work`, and says which file an error is about.
void on_part(const Part& part, const std::function<void()>& work) {
  try {
    work();
  } catch (const IOError& error) {
    fail<IOError>("in \"{}\": {}", part.path, error.what());
  }
}

using OpenPart = std::function<std::unique_ptr<StoredArray>(const Part&)>;

/// Gives every rank each part's dtype and shape. Collective.
void describe_parts(const FileTask& task, const OpenPart& open, std::vector<Part>& parts) {
  constexpr Index columns = 2 + max_ndim;
  const Tensor table = Tensor::zeros({std::ssize(parts), columns}, {int64, cpu});
  task.together([&] {
    for (Index i = task.comm.rank(); i < std::ssize(parts); i += task.comm.size()) {
      on_part(parts[i], [&] {
        const std::unique_ptr<StoredArray> stored = open(parts[i]);
        const Shape shape = stored->shape();
        Index* row = table.data<Index>() + i * columns;
        row[0] = static_cast<Index>(stored->dtype());
        row[1] = shape.size();
        std::ranges::copy(shape, row + 2);
      });
    }
  });
  task.comm.allreduce(table);
  for (Index i = 0; i < std::ssize(parts); ++i) {
    const Index* row = table.data<Index>() + i * columns;
    parts[i].dtype = static_cast<DType>(row[0]);
    parts[i].shape = Shape(row + 2, row + 2 + row[1]);
  }
}

Shape without_axis(const Shape& shape, int axis) {
  Shape rest;
  for (int i = 0; i < shape.size(); ++i) {
    if (i != axis) rest.push_back(shape[i]);
  }
  return rest;
}

class JoinedArray : public StoredArray {
 public:
  JoinedArray(std::vector<Part> parts, OpenPart open, int axis, bool stack,
              std::optional<DType> wanted)
      : parts_(std::move(parts)),
        open_(std::move(open)),
        axis_(axis),
        stack_(stack),
        shape_(parts_.front().shape),
        dtype_(wanted.value_or(parts_.front().dtype)) {
    if (stack_) shape_.insert_at(axis_, 0);
    shape_[axis_] = 0;
    for (const Part& part : parts_) {
      check_fits(part, wanted.has_value());
      shape_[axis_] += length(part);
      stored_bytes(shape_, dtype_);
    }
  }

  Shape shape() const override { return shape_; }
  DType dtype() const override { return dtype_; }

  void read(const Slab& slab, std::byte* out) override {
    if (product(slab.shape) == 0) return;
    const Tensor all = Tensor::from_memory(out, slab.shape, dtype_);
    const Index start = slab.start[axis_];
    const Index step = slab.step[axis_];
    const auto entries_before = [&](Index position) {
      return std::min(ceil_div(std::max<Index>(position - start, 0), step), slab.shape[axis_]);
    };
    Index offset = 0;
    for (const Part& part : parts_) {
      const Index first = entries_before(offset);
      Slab own = slab;
      own.start[axis_] = start + first * step - offset;
      offset += length(part);
      own.shape[axis_] = entries_before(offset) - first;
      if (own.shape[axis_] == 0) continue;
      on_part(part, [&] { read_part(part, own, all.narrow(axis_, first, own.shape[axis_])); });
    }
  }

 private:
  Index length(const Part& part) const { return stack_ ? 1 : part.shape[axis_]; }

  void check_fits(const Part& part, bool is_converted) const {
    const Part& first = parts_.front();
    const int free_axis = stack_ ? -1 : axis_;
    const bool shape_fits =
        part.shape.size() == first.shape.size() &&
        without_axis(part.shape, free_axis) == without_axis(first.shape, free_axis);
    if (shape_fits && (is_converted || part.dtype == first.dtype)) return;
    fail<IOError>("\"{}\" holds {} of shape {}, but \"{}\" {} of shape {}; {}", first.path,
                  first.dtype, first.shape, part.path, part.dtype, part.shape,
                  shape_fits ? "ask for one dtype"
                  : stack_   ? "stacked shapes must be equal"
                             : fmt::format("only axis {} may differ", axis_));
  }

  void read_part(const Part& part, Slab slab, const Tensor& target) const {
    const std::unique_ptr<StoredArray> stored = open_(part);
    if (stored->shape() != part.shape || stored->dtype() != part.dtype) {
      fail<IOError>("it has changed since its header was read, or differs between ranks");
    }
    slab.whole = part.shape;
    if (stack_) {
      for (Shape* list : {&slab.shape, &slab.start, &slab.step}) *list = without_axis(*list, axis_);
    }
    if (target.is_contiguous() && part.dtype == dtype_) {
      stored->read(slab, static_cast<std::byte*>(target.raw_data()));
    } else {
      target.copy_(read_slab(*stored, slab).reshape(target.shape()));
    }
    stored->check_rest();
  }

  std::vector<Part> parts_;
  OpenPart open_;
  int axis_;
  bool stack_;
  Shape shape_;
  DType dtype_;
};

}  // namespace

DNDarray load_joined(const char* op, const std::vector<std::string>& paths,
                     const io::LoadOptions& options, const io::JoinOptions& join) {
  if (paths.empty()) fail<ValueError>("{}: there are no files to join", op);
  const FileTask task{op, paths.front() + (paths.size() > 1 ? ", ..." : ""), options.comm};
  const OpenPart open = [&](const Part& part) {
    return open_array(part.path, join.name, options.dtype);
  };
  std::vector<Part> parts = list_parts(task, paths, !join.name.empty());
  describe_parts(task, open, parts);

  const Part& first = parts.front();
  const std::string subject =
      fmt::format("{}: {} arrays of shape {} as in \"{}\"", op, join.stack ? "stacking" : "joining",
                  first.shape, first.path);
  const int axis =
      checked_axis(subject.c_str(), join.axis, first.shape.size() + (join.stack ? 1 : 0));
  const auto open_joined = [&] {
    return std::make_unique<JoinedArray>(std::move(parts), open, axis, join.stack, options.dtype);
  };
  return load_array(task, open_joined, options);
}

}  // namespace hearth::detail
