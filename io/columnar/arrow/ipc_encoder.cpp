// An Arrow file has one dictionary for each column, and ends in a list of its batches. So all rows
// wait in the journal, and the file is written when the part is finished.

#include <numeric>

#include <arrow/io/file.h>
#include <arrow/ipc/writer.h>

#include "io/columnar/arrow/encoders.hpp"
#include "io/columnar/arrow/readers.hpp"
#include "io/columnar/arrow/restorer.hpp"
#include "io/columnar/arrow/to_cells.hpp"

namespace stillwell::detail::columnar {
namespace {

class IpcEncoder final : public BatchEncoder {
 public:
  IpcEncoder(const EncoderOptions& options, const Layout& layout, const Value& schema)
      : BatchEncoder(options, layout, schema) {
    options_.use_threads = false;
    options_.codec = check(
        arrow::util::Codec::Create(codec_named(options.compression, {"none", "lz4", "zstd"})));
  }

  [[nodiscard]] std::uint64_t size() const override { return waiting_bytes(); }
  std::optional<PendingWrite> checkpoint() override {
    spill();
    return std::nullopt;
  }

 private:
  void drain() override { spill(); }

  void extend() override {
    const auto earlier = open_ipc(check(arrow::io::ReadableFile::Open(data_path_)), false);
    std::vector<int> columns(schema_.plain()->fields().size());
    std::iota(columns.begin(), columns.end(), 0);
    std::int64_t row = 0;
    const NextBatch next = earlier->read(row, columns);
    while (const BatchPtr batch = next()) journal_->add(*schema_.settled(batch));
    data_->truncate(0);
  }

  void complete(const SchemaPtr& kept) override {
    spill();
    Restorer restorer{schema_.prototype()};
    const SchemaPtr wide = with_wide_indices(*schema_.prototype().schema());
    if (!wide->Equals(*schema_.plain())) {
      journal_->for_waiting(
          kept, [&](const BatchPtr& batch) { restorer.restore(*schema_.settled(batch), wide); });
    }
    for (int i = 0; i < wide->num_fields(); ++i) schema_.make_room(i, restorer.values(i));

    const SchemaPtr schema = schema_.prototype().schema();
    const auto out = check(arrow::io::FileOutputStream::Open(data_path_, /*append=*/true));
    const auto writer = check(arrow::ipc::MakeFileWriter(
        out, schema, options_, arrow::key_value_metadata({kOutputMarkKey}, {mark_})));
    journal_->for_waiting(kept, [&](const BatchPtr& batch) {
      check(writer->WriteRecordBatch(*restorer.restore(*schema_.settled(batch), schema)));
    });
    check(writer->Close());
    check(out->Close());
  }

  arrow::ipc::IpcWriteOptions options_ = arrow::ipc::IpcWriteOptions::Defaults();
};

}  // namespace

std::unique_ptr<PartEncoder> ipc_encoder(const EncoderOptions& options, const Layout& layout,
                                         const Value& schema) {
  return std::make_unique<IpcEncoder>(options, layout, schema);
}

}  // namespace stillwell::detail::columnar
