#include "io/files/file_source.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// A source with no position. End of input terminates the last row even if the run is kept open,
/// because no later run could read that row.
class PipeSource final : public TextSource {
 public:
  PipeSource(const std::string& path, const SourceOptions& options)
      : reader_(path, options.format, {options.dialect}) {
    layout_.syntax = format_name(reader_.format().value_or(Format::Csv));
  }

  [[nodiscard]] std::string name() const override { return reader_.input().name(); }
  [[nodiscard]] bool is_replayable() const override { return false; }

  std::vector<std::string> open(const Positions& /*positions*/,
                                const SourceContext& given) override {
    const auto context = ReadContext::of(given);
    claim(reader_.input().file().status(), name());
    reader_.expect(context);
    const std::vector<std::string>* const columns = reader_.columns(context);
    if (columns == nullptr && context.may_be_empty) return {};
    if (columns == nullptr) reader_.input().fail(kNoHeader);
    layout_.context = context;
    return layout_.columns = *columns;
  }

  const Rows* read() override {
    const Rows& rows = reader_.read(layout_);
    done_ = rows.cells.rows() == 0 && (winding_down_ || reader_.input().ended());
    return done_ ? nullptr : &rows;
  }

  void mark(std::size_t /*rows*/, Positions& /*positions*/) override {}

  bool wind_down() override {
    reader_.stop();
    return winding_down_ = true;
  }

  [[nodiscard]] SourceProgress progress() const override {
    SourceProgress progress{0, reader_.input().bytes_read(), kMissing, reader_.warnings()};
    if (done_ && reader_.waits_for_line()) {
      progress.warnings.push_back("the last row had not ended, and was left out: " +
                                  quote(reader_.input().pending()));
    }
    return progress;
  }

  void close() noexcept override { reader_.close(); }

 private:
  FileReader reader_;
  bool winding_down_ = false;
  bool done_ = false;
};

}  // namespace

std::unique_ptr<Source> pipe_source(const std::string& path, const SourceOptions& options) {
  return std::make_unique<PipeSource>(path, options);
}

}  // namespace stillwell::detail
