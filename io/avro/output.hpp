#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/avro/datum.hpp"
#include "io/avro/registry.hpp"
#include "io/avro/schema.hpp"
#include "stillwell/state/sink.hpp"

namespace stillwell::detail::avro {

/// Encodes a sink's rows as framed messages. Their schema is a record of nullable fields. It gains
/// a field when a row has a new one, and is registered when a row first needs it.
class AvroOutput {
 public:
  /// `position` is null for a new output. Throws `UsageError` if the registry would refuse the
  /// fields whose types are known so far.
  AvroOutput(std::unique_ptr<Registry> registry, Layout layout, const Value& position);

  /// Encodes one of the output's rows from its JSON. The result is valid until the next call.
  /// Throws `InputError` if a value does not fit its field, and `UsageError` if the registry
  /// refuses the schema.
  std::string_view encode(const Output& output, std::size_t row, std::string_view json);
  /// Each field's column and type.
  [[nodiscard]] Value position() const;

 private:
  struct Slot {
    std::string column;
    /// The type as it was declared or inferred, before it is made nullable.
    Value type;
    /// Unless the type is an Avro input's: the type that cells are converted to.
    std::optional<OutputType> cells{};
    bool is_time_column = false;
  };

  [[nodiscard]] Value known_type(const std::string& column) const;
  [[nodiscard]] Value inferred_type(const Datum& first) const;
  void set_type(const std::string& column, Value type);
  void match_fields();
  void build_schema();
  bool write_field(std::size_t slot, const Datum& datum, Time time);
  bool write_cell(std::size_t slot, const Cell& cell);

  std::unique_ptr<Registry> registry_;
  Layout layout_;
  std::map<std::string, std::size_t> layout_places_;
  std::vector<Slot> slots_;
  std::map<std::string, std::size_t> places_;

  /// `record_` is null and `id_` is empty once the slots have changed.
  std::unique_ptr<Schema> schema_;
  const Type* record_ = nullptr;
  std::optional<std::uint32_t> id_;

  Datum row_;
  /// The member of `row_` for each slot, or null.
  std::vector<const Datum*> members_;
  /// The first of the slots that `row_` has added.
  std::size_t first_new_slot_ = 0;
  Buffer body_;
  Buffer message_;
};

}  // namespace stillwell::detail::avro
