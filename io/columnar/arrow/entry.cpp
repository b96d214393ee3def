#include "io/columnar/arrow/encoders.hpp"
#include "io/columnar/arrow/readers.hpp"
#include "io/columnar/arrow/types.hpp"

namespace stillwell::detail::columnar {
namespace {

class Module final : public ArrowModule {
 public:
  [[nodiscard]] std::unique_ptr<ColumnarReader> open(const std::string& path,
                                                     bool may_grow) const override {
    return open_reader(path, may_grow);
  }

  [[nodiscard]] DataType common_type(const DataType& a, const DataType& b) const override {
    return united_type(a, b);
  }

  [[nodiscard]] std::optional<std::string> schema_error(const Layout& layout,
                                                        const Value& schema) const override {
    return OutputSchema::error(layout, schema);
  }

  [[nodiscard]] std::unique_ptr<PartEncoder> encoder(Format format, const EncoderOptions& options,
                                                     const Layout& layout,
                                                     const Value& schema) const override {
    return format == Format::Parquet ? parquet_encoder(options, layout, schema)
                                     : ipc_encoder(options, layout, schema);
  }
};

}  // namespace
}  // namespace stillwell::detail::columnar

const stillwell::detail::ArrowModule* stillwell_arrow_module_1() {
  static const stillwell::detail::columnar::Module module;
  return &module;
}
