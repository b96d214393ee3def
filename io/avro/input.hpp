#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "io/avro/registry.hpp"
#include "io/avro/schema.hpp"
#include "stillwell/core/buffer.hpp"

namespace stillwell::detail::avro {

/// Decodes framed messages, each by the schema that wrote it, and keeps track of their fields.
class AvroInput {
 public:
  /// Fetches the subject's latest schema and those of `position`, which is null for a new input.
  AvroInput(std::unique_ptr<Registry> registry, const Value& position);

  /// Returns a JSON object, valid until the next call. A value that is no record is in the field
  /// `value`. Throws `InputError`, with a reason for a bad row, if the message cannot be decoded.
  std::string_view row(std::string_view message);
  /// Returns the text of a framed key. A record of one field gives that field, and so does one of
  /// several that has the field `part`. Any other record gives its JSON. Throws as `row` does.
  std::string key(std::string_view message, std::string_view part);

  /// The fields of all the values' schemas so far.
  [[nodiscard]] const std::vector<std::string>& fields() const { return names_; }
  /// A field's type in the subject's latest version, or else in the last schema to appear that has
  /// it, or null.
  [[nodiscard]] const Type* type_of(const std::string& field) const;
  [[nodiscard]] Value position() const;
  /// Disconnects from the registry. No message may be decoded afterwards.
  void close() { registry_.reset(); }

 private:
  struct Version {
    Schema schema;
    const Type* type = nullptr;
    bool are_fields_known = false;
  };
  struct Typed {
    std::uint32_t id;
    const Type* type;
  };

  Version& version(std::uint32_t id);
  void follow_latest();
  void learn_if_usable(std::uint32_t id);
  void learn_fields(std::uint32_t id);
  const Type& value_type(std::uint32_t id);

  std::unique_ptr<Registry> registry_;
  std::map<std::uint32_t, std::unique_ptr<Version>> versions_;
  /// Why each id could not be used. A registry may yet learn of an id, so these expire.
  std::map<std::uint32_t, std::string> unusable_;
  std::chrono::steady_clock::time_point unusable_since_;
  std::optional<std::uint32_t> latest_;
  /// The ids of the values' schemas, in the order in which they appeared.
  std::vector<std::uint32_t> learnt_;
  std::vector<std::string> names_;
  std::map<std::string, Typed> types_;
  Buffer json_;
};

}  // namespace stillwell::detail::avro
