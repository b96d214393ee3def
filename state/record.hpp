#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/plan.hpp"
#include "stillwell/state/frame.hpp"
#include "stillwell/state/source.hpp"
#include "stillwell/state/store.hpp"

// A row that outlives its batch is kept whole, as a record. docs/format.md has the bytes.

namespace stillwell::detail {

/// What the rows of one file, or of frames that are alike, have in common.
struct Shape {
  Origin origin;
  std::string syntax{};
  std::vector<std::string> columns{};
  /// As `Frame::notes`.
  Value notes{};

  std::uint32_t id = 0;
  /// Where each of the plan's reads is among the columns.
  std::vector<std::size_t> places{};

  /// `columns.size()` if there is none of that name.
  [[nodiscard]] std::size_t place_of(std::string_view column) const;
};

/// Every shape that a record has had. They are part of the commit.
class Shapes {
 public:
  explicit Shapes(const Plan& plan) : plan_(&plan) {}

  /// The result lasts as long as this object.
  const Shape& intern(const Origin& origin, std::string_view syntax,
                      const std::vector<std::string>& columns, const Value& notes);
  /// Throws `StoreError` if there is no such shape.
  const Shape& operator[](std::uint32_t id) const;
  [[nodiscard]] std::size_t size() const { return all_.size(); }
  /// The one that was last used or added, or null.
  [[nodiscard]] const Shape* latest() const {
    return last_ != nullptr || all_.empty() ? last_ : &all_.back();
  }

  void take_changes(std::vector<Changes>& changes);
  void load(const Snapshot& snapshot);

 private:
  const Shape& add(const Value& description);

  const Plan* plan_;
  std::deque<Shape> all_;
  std::map<std::string, const Shape*> by_description_;
  const Shape* last_ = nullptr;
  std::size_t committed_ = 0;
};

/// A view of a record's bytes.
struct Record {
  std::uint32_t shape = 0;
  std::uint64_t sequence = 0;
  std::int64_t line = 0;
  /// Whether a timer made it. It then has the sequence number of the row that it fired before.
  bool from_timer = false;
  std::string_view raw{};
  /// One for each column of its shape, as `write_cell` wrote them.
  std::string_view cells{};

  static Record read(std::string_view bytes);
  void write(Buffer& out) const;
  /// Null for a column past the last.
  [[nodiscard]] Cell cell(std::size_t column) const;
};

inline Record Record::read(std::string_view bytes) {
  ByteReader in{bytes};
  return {.shape = static_cast<std::uint32_t>(in.take_length()),
          .sequence = in.take_as<std::uint64_t>(),
          .line = in.take_as<std::int64_t>(),
          .from_timer = in.take_as<std::uint8_t>() != 0,
          .raw = in.take_text(),
          .cells = in.take_rest()};
}

inline void Record::write(Buffer& out) const {
  append_length(out, shape);
  out.append(&sequence, sizeof sequence);
  out.append(&line, sizeof line);
  out.append(static_cast<char>(from_timer));
  append_text_with_length(out, raw);
  out.append(cells);
}

inline Cell Record::cell(std::size_t column) const {
  ByteReader in{cells};
  for (; column > 0 && !in.done(); --column) read_cell(in);
  return in.done() ? Cell{} : read_cell(in);
}

/// The row as it was written, or else as a JSON object.
std::string text_of(const Record& record, const Shape& shape);

/// The named columns of some records. With `typed`, cells go through `with_type` where their
/// origin has no types.
std::vector<OwnedColumn> columns_of(std::span<const std::string_view> records,
                                    std::span<const std::string> names, const Shapes& shapes,
                                    bool typed);

}  // namespace stillwell::detail
