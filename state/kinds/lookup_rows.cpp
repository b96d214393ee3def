#include "state/kinds/lookup_rows.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "state/kinds/key_reader.hpp"
#include "state/kinds/text_values.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace detail {
namespace {

Value lookup_field(OutputType type) {
  const Value name{type_name(type)};
  const bool has_no_missing_value = type == OutputType::Flag || type == OutputType::Integer;
  return has_no_missing_value ? Value::list({"optional", name}) : name;
}

/// Writes a cell in the layout of `lookup_field`.
void write_lookup_cell(OutputArchive& out, OutputType type, const Cell& cell) {
  if (type == OutputType::Number) {
    out(number_of(cell).value_or(kMissing));
  } else if (type == OutputType::Text) {
    out(text_of(cell));
  } else if (type == OutputType::Time) {
    out(cell == Cell{} ? kNoTime : std::get<Time>(cell));
  } else if (type == OutputType::Flag) {
    out(cell == Cell{} ? std::nullopt : std::optional{std::get<bool>(cell)});
  } else {
    out(cell == Cell{} ? std::nullopt : std::optional{std::get<std::int64_t>(cell)});
  }
}

Cell read_lookup_cell(ByteReader& in, OutputType type) {
  if (type == OutputType::Number) return in.take_as<double>();
  if (type == OutputType::Time) return in.take_as<Time>();
  if (type == OutputType::Text) {
    const std::string_view text = in.take_text();
    return text.empty() ? Cell{} : Cell{text};
  }
  if (in.take_as<std::uint8_t>() != 0) return {};
  return type == OutputType::Flag ? Cell{in.take_as<std::uint8_t>() != 0}
                                  : Cell{in.take_as<std::int64_t>()};
}

/// Integers become floats where that is exact, so that a limit of 80 can be edited to 80.5.
Cell typed_lookup_cell(const Cell& written, bool untyped) {
  Cell cell = written;
  if (const std::string_view* const text = text_in(written)) {
    const bool is_inferred = untyped || std::holds_alternative<Literal>(written);
    if (text->empty()) return {};
    if (!is_inferred) return written;
    cell = with_type(*text);
    if (const auto time = text_in(cell) != nullptr ? parse_time(*text) : std::nullopt) return *time;
  }
  const auto* const integer = std::get_if<std::int64_t>(&cell);
  constexpr std::int64_t kExact = std::int64_t{1} << 53;
  if (integer != nullptr && *integer >= -kExact && *integer <= kExact) {
    return static_cast<double>(*integer);
  }
  return cell;
}

/// A column whose cells do not all have one type keeps them as they were written.
OwnedColumn typed_lookup_column(const Column& column, bool untyped) {
  OwnedColumn typed;
  for (std::size_t row = 0; row < column.size(); ++row) {
    typed.add(typed_lookup_cell(column.cell(row), untyped));
  }
  if (typed.type() != OutputType::Text) return typed;
  typed.clear();
  for (std::size_t row = 0; row < column.size(); ++row) {
    const Cell cell = column.cell(row);
    typed.push(typed_lookup_cell(cell, untyped) == Cell{} ? Cell{} : cell);
  }
  return typed;
}

/// One row in its stored form, for code that shows or validates a stage's states.
class LookupStates final : public StateArray {
 public:
  LookupStates(Value schema, std::string blank)
      : schema_(std::move(schema)), blank_(std::move(blank)) {}

  void resize(std::size_t slots) override { rows_.resize(slots, blank_); }
  void reset(Slot slot) override { rows_[slot] = blank_; }
  void save(Slot slot, OutputArchive& archive) const override { archive.bytes.append(rows_[slot]); }
  void load(Slot slot, InputArchive& archive) override {
    rows_[slot] = archive.bytes.take_rest();
    (void)show(slot);
  }
  [[nodiscard]] Value show(Slot slot) const override { return decode_fields(schema_, rows_[slot]); }

 private:
  Value schema_;
  std::string blank_;
  std::vector<std::string> rows_;
};

AnyOperator lookup_operator(LookupDefinition definition, std::vector<OutputColumn> outputs) {
  Value schema = Value::object({});
  for (const OutputColumn& output : outputs) schema.set(output.name, lookup_field(output.type));
  const std::string blank = LookupRows{outputs}.bytes(0);
  return {{.description = Value::object({{"op", "lookup"}}),
           .schema = schema,
           .state_version = 1,
           .input = InputKind::Numbers,
           .arity = {0, 0},
           .outputs = std::move(outputs),
           .emit_mode = EmitMode::Lookup,
           .definition = std::make_shared<const LookupDefinition>(std::move(definition))},
          [schema, blank] { return std::make_unique<LookupStates>(schema, blank); }};
}

std::vector<std::string> read_lookup_keys(const Table& table, const std::vector<std::string>& key) {
  std::vector<KeyColumn> columns;
  for (const std::string& name : key) {
    if (std::ranges::count(table.names, name) == 0) {
      throw UsageError("the table needs the key's columns: " +
                       unknown_name("column", name, table.names));
    }
    columns.push_back({&name, table.column(name)});
  }
  KeyReader reader;
  Problems problems;
  std::vector<std::string> keys(table.size());
  std::visit(
      [&]<class T>(const T& all) {
        if constexpr (!std::is_same_v<T, std::monostate>) {
          std::ranges::transform(all, keys.begin(), [](auto one) { return text_of(Cell{one}); });
        }
      },
      reader.read(columns, problems));
  if (problems.empty()) return keys;
  throw UsageError(
      fmt::format("row {} of the table: {}", problems.front().row + 1, problems.front().text()));
}

}  // namespace

LookupRows::LookupRows(std::span<const OutputColumn> outputs) {
  for (const OutputColumn& output : outputs) columns_.emplace_back(output.type).push({});
}

bool LookupRows::add(std::string_view key, std::string_view bytes) {
  if (const std::size_t known = size(); index_.intern(key) < known) return false;
  ByteReader in{bytes};
  for (OwnedColumn& column : columns_) column.push(read_lookup_cell(in, column.type()));
  in.expect_end();
  return true;
}

std::string LookupRows::key(std::uint32_t row) const {
  KeyIndex::Digits digits{};
  return std::string{index_.text(row - 1, digits)};
}

std::string LookupRows::bytes(std::uint32_t row) const {
  OutputArchive archive;
  for (const OwnedColumn& column : columns_) {
    write_lookup_cell(archive, column.type(), column.view().cell(row));
  }
  return std::string{archive.bytes.view()};
}

AnyOperator index_lookup(const AnyOperator& op, const std::vector<std::string>& key) {
  LookupDefinition definition = lookup_of(op);
  if (definition.rows && definition.key == key) return op;
  const Table& table = *definition.table;
  const std::vector<std::string> keys = read_lookup_keys(table, key);
  std::vector<OutputColumn> outputs;
  std::vector<OwnedColumn> columns;
  Buffer content;
  for (std::size_t i = 0; i < table.names.size(); ++i) {
    if (std::ranges::count(key, table.names[i]) > 0) continue;
    columns.push_back(typed_lookup_column(table.columns[i].view(), !definition.path.empty()));
    outputs.push_back({table.names[i], columns.back().type()});
  }
  if (outputs.empty()) throw UsageError("the table has no column besides the key's");

  const auto rows = std::make_shared<LookupRows>(outputs);
  definition.fingerprint = 0;
  OutputArchive archive;
  for (std::size_t row = 0; row < keys.size(); ++row) {
    archive.bytes.clear();
    for (const OwnedColumn& column : columns) {
      write_lookup_cell(archive, column.type(), column.view().cell(row));
    }
    if (!rows->add(keys[row], archive.bytes.view())) {
      throw UsageError(fmt::format("rows {} and {} of the table have the same {}",
                                   rows->find(keys[row]), row + 1,
                                   key.empty() ? "key, since the stage has none; give it by"
                                               : fmt::format("{}", fmt::join(key, " and "))));
    }
    archive(keys[row]);
    definition.fingerprint += hash_bytes(archive.bytes.view());  // The rows' order is no change.
  }
  definition.key = key;
  definition.rows = rows;
  return lookup_operator(std::move(definition), std::move(outputs));
}

}  // namespace detail

AnyOperator lookup(Table table, const std::string& path) {
  if (table.names.size() != table.columns.size()) {
    throw UsageError("lookup: the table needs a name for each column");
  }
  std::vector<OutputColumn> outputs;
  for (std::size_t i = 0; i < table.names.size(); ++i) {
    const std::string& name = table.names[i];
    if (std::ranges::count(table.names, name) > 1) {
      throw UsageError("lookup: the table has several columns named " + detail::quote(name));
    }
    if (table.columns[i].size() != table.size()) {
      throw UsageError("lookup: the table's columns differ in length");
    }
    outputs.push_back({name, table.columns[i].type()});
  }
  return detail::lookup_operator({std::make_shared<const Table>(std::move(table)), path},
                                 std::move(outputs));
}

}  // namespace stillwell
