#include <algorithm>
#include <cstring>
#include <hearth/core/error.hpp>
#include <numeric>

#include "array/layout.hpp"
#include "backend/cpu/threads.hpp"
#include "base/dispatch.hpp"
#include "base/shapes.hpp"
#include "csv/options.hpp"
#include "csv/pieces.hpp"
#include "csv/rows.hpp"

namespace hearth::detail::csv {
namespace {

struct OpenTable {
  /// Collective.
  OpenTable(const FileTask& task, const io::CsvOptions& options, const std::string& subject) {
    check_options(task, options, subject);
    task.together([&] {
      file.emplace(task.path);
      layout = find_layout(*file, options);
    });
    task.check_same(
        fmt::format("{} {} {} {}", layout.separator, layout.data.offset, layout.end, layout.width),
        "it holds another table here than on rank 0");
  }

  std::optional<TextFile> file;
  Layout layout;
};

Index combined(const Communicator& comm, Index value, Reduce op) {
  comm.allreduce(Tensor::from_memory(&value, {}, int64), op);
  return value;
}

/// This rank's pieces, parsed into one tensor.
class Share {
 public:
  Share(const FileTask& task, const Table& table, std::vector<Piece> pieces)
      : task_(task), table_(table), pieces_(std::move(pieces)), starts_{0} {
    for (const Piece& piece : pieces_) starts_.push_back(starts_.back() + piece.most_rows);
  }

  /// The rows, in `dtype` or else in the first that holds them all. Collective.
  Tensor parse(std::optional<DType> dtype) {
    if (dtype) {
      parse_as(real_dtype(*dtype), false);
    } else {
      Misfit misfit = parse_as(int64, true);
      if (misfit == Misfit::range) misfit = parse_as(uint64, true);
      if (misfit != Misfit::none) parse_as(float64, true);
    }
    check_marks();
    warn_of_empty_rows();
    return close_gaps();
  }

 private:
  Index row_bytes() const { return values_.shape(1) * itemsize(values_.dtype()); }
  std::byte* row(Index index) const {
    return static_cast<std::byte*>(values_.raw_data()) + index * row_bytes();
  }

  Misfit parse_as(DType dtype, bool is_trial) {
    parsed_.assign(pieces_.size(), {});
    std::exception_ptr error;
    try {
      values_ = Tensor();
      values_ = Tensor::empty({starts_.back(), std::ssize(table_.layout.chosen)}, {dtype, cpu});
      for_each_piece(static_cast<int>(pieces_.size()), [&](int i) {
        parsed_[i] = parse_piece(table_, pieces_[i], dtype, is_trial, row(starts_[i]));
      });
    } catch (...) {
      error = std::current_exception();
    }
    // A trial that stopped early may have missed the file's first error, so others wait their turn.
    const Misfit own = std::ranges::max(parsed_, {}, &ParsedPiece::misfit).misfit;
    const auto misfit = static_cast<Misfit>(combined(task_.comm, Index(own), Reduce::Max));
    if (misfit != Misfit::none) return misfit;
    task_.together([&] {
      if (error) std::rethrow_exception(error);
    });
    return misfit;
  }

  /// A decimal mark that was detected must be the only one, and must not be able to group digits.
  void check_marks() const {
    constexpr Index never = std::numeric_limits<Index>::max();
    Index firsts[2][2] = {{never, never}, {never, never}};  // Of any use, and of a sure one.
    for (const ParsedPiece& piece : parsed_) {
      for (int mark = 0; mark < 2; ++mark) {
        const MarkUse& use = piece.marks[mark];
        if (use.first) firsts[mark][0] = std::min(firsts[mark][0], use.first->offset);
        if (use.is_surely_decimal) firsts[mark][1] = 0;
      }
    }
    task_.comm.allreduce(Tensor::from_memory(firsts, {2, 2}, int64), Reduce::Min);

    for (int mark = 0; mark < 2; ++mark) {
      const auto [first, sure] = firsts[mark];
      const char sign = mark == 0 ? '.' : ',';
      if (first == never) continue;
      if (firsts[1 - mark][0] < first) {
        fail_at_first(mark, first,
                      fmt::format("has '{}' where earlier numbers have '{}'; if one of them groups "
                                  "digits, set thousands",
                                  sign, mark == 0 ? ',' : '.'));
      }
      if (firsts[1 - mark][0] == never && sure == never) {
        fail_at_first(mark, first,
                      fmt::format("is ambiguous; set decimal = '{0}' or thousands = '{0}'", sign));
      }
    }
  }

  void fail_at_first(int mark, Index offset, const std::string& complaint) const {
    task_.together([&] {
      for (std::size_t i = 0; i < pieces_.size(); ++i) {
        const std::optional<Sighting>& cell = parsed_[i].marks[mark].first;
        if (cell && cell->offset == offset) fail_at_cell(table_, pieces_[i], *cell, complaint);
      }
    });
  }

  /// They may be a spreadsheet's spacing, or pandas' rows of NaN. Those at the end shift no other.
  void warn_of_empty_rows() const {
    constexpr Index never = std::numeric_limits<Index>::max();
    const auto is_marked = [](const ParsedPiece& piece) { return piece.empty_row.has_value(); };
    const auto piece = std::ranges::find_if(parsed_, is_marked);
    const Index offset = piece == parsed_.end() ? never : piece->empty_row->offset;
    const Index first = combined(task_.comm, offset, Reduce::Min);
    if (first == never) return;

    Index rows_after = 0;
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      if (pieces_[i].end > first) rows_after += parsed_[i].rows;
    }
    if (offset == first) rows_after -= piece->empty_row->rows_before;
    if (combined(task_.comm, rows_after, Reduce::Sum) == 0) return;
    task_.together([&] {
      if (offset != first) return;
      warn(fmt::format(
          "{}: \"{}\": rows of empty cells are left out, first at line {}; if they stand for "
          "missing values, set keep_blank_rows",
          task_.op, task_.path,
          table_.file.line_at(first, pieces_[piece - parsed_.begin()].anchor)));
    });
  }

  Tensor close_gaps() const {
    Index rows = 0;
    for (std::size_t i = 0; i < pieces_.size(); ++i) {
      if (parsed_[i].rows > 0 && rows != starts_[i]) {
        std::memmove(row(rows), row(starts_[i]), parsed_[i].rows * row_bytes());
      }
      rows += parsed_[i].rows;
    }
    return values_.narrow(0, 0, rows);
  }

  const FileTask& task_;
  const Table& table_;
  std::vector<Piece> pieces_;
  std::vector<Index> starts_;  // The first row of each piece's room, and the end.
  std::vector<ParsedPiece> parsed_;
  Tensor values_;
};

DNDarray load(const std::string& path, const io::LoadOptions& options, const io::CsvOptions& csv) {
  const Communicator& comm = options.comm;
  const FileTask task{"load_csv", path, comm};
  const OpenTable open(task, csv,
                       fmt::format("{} {}", options.split ? std::to_string(*options.split) : "",
                                   options.dtype ? to_string(*options.dtype) : ""));
  std::optional<int> split;
  if (options.split) split = checked_axis("load_csv: split, for a table", *options.split, 2);
  Device device;
  task.together([&] { device = sanitize_device(options.device); });

  const Table table{*open.file, open.layout, csv};
  const Index share_bytes = (open.layout.end - open.layout.data.offset) / comm.size();
  const int count = host::threads_for(share_bytes);
  Tensor local = Share(task, table, cut_into_pieces(task, table.file, table.layout, count))
                     .parse(options.dtype);

  task.together([&] {
    if (comm.rank() != 0 || !open.layout.doubtful_line) return;
    warn(
        fmt::format("{}: \"{}\": line {} is taken for data, but counts 0, 1... as a header from "
                    "pandas does; set header to true or false",
                    task.op, path, *open.layout.doubtful_line));
  });

  const Counts counts =
      comm.allgather(Tensor::full({}, local.shape(0), {int64, cpu})).tolist<Index>();
  const Shape shape{std::accumulate(counts.begin(), counts.end(), Index{0}), local.shape(1)};
  DNDarray rows(std::move(local), Partition(shape, 0, counts), comm);
  if (!options.slices.empty()) {
    rows = rows.index(Indexers(options.slices.begin(), options.slices.end())).copy();
  }
  Partition partition(rows.shape(), split, comm.size());
  local = comm.size() == 1 ? rows.local() : redistribute(rows, partition, task.op).local();
  task.together([&] { local = local.to(device).astype(options.dtype.value_or(local.dtype())); });
  return {std::move(local), std::move(partition), comm};
}

}  // namespace
}  // namespace hearth::detail::csv

namespace hearth::io {

DNDarray load_csv(const std::string& path, const LoadOptions& options, const CsvOptions& csv) {
  return detail::csv::load(path, options, csv);
}

std::vector<std::string> load_csv_header(const std::string& path, const CsvOptions& csv,
                                         const Communicator& comm) {
  const detail::csv::OpenTable open({"load_csv_header", path, comm}, csv, "");
  std::vector<std::string> names;
  if (open.layout.names.empty()) return names;
  for (const Index column : open.layout.chosen) names.push_back(open.layout.names[column]);
  return names;
}

}  // namespace hearth::io
