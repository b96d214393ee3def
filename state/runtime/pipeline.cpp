#include "stillwell/state/pipeline.hpp"

#include <algorithm>
#include <iterator>

#include "state/runtime/driver.hpp"
#include "state/runtime/pipeline_access.hpp"
#include "state/runtime/result_collector.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

using detail::FlushRequest;
using detail::PipelineImpl;
using Call = PipelineImpl::Call;
using FlushReason = detail::KeyFlush::Reason;

Store& store_of(const PipelineImpl& pipeline) {
  if (pipeline.store() == nullptr) throw UsageError("the pipeline has no store");
  return *pipeline.store();
}

}  // namespace

Pipeline::Pipeline(Job job, std::shared_ptr<Store> store, std::unique_ptr<Sink> rejects,
                   const JobChange& change)
    : impl_(std::make_unique<PipelineImpl>(std::move(job), std::move(store), std::move(rejects),
                                           change)) {}

Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Results Pipeline::process(const Frame& frame, const ProcessOptions& options) {
  const Call call{*impl_};
  std::optional<FlushRequest> flush;
  if (job().idle_timeout) flush = FlushRequest{FlushReason::Idle};
  if (options.final) flush = FlushRequest{FlushReason::Drain};
  return detail::process(*impl_, &frame, options, flush);
}

Results Pipeline::drain(bool commit) {
  const Call call{*impl_};
  return detail::process(*impl_, nullptr, {.commit = commit}, FlushRequest{FlushReason::Drain});
}

Results Pipeline::release_idle(bool commit) {
  const Call call{*impl_};
  return detail::process(*impl_, nullptr, {.commit = commit}, FlushRequest{FlushReason::Idle});
}

void Pipeline::commit() {
  const Call call{*impl_};
  impl_->commit();
}

Results Pipeline::pending() const {
  const auto lock = impl_->lock();
  impl_->check_usable();
  detail::ResultCollector collector{impl_->plan(), impl_->working(), 0, false};
  const detail::RetainedRows& outbox = impl_->working().outbox;
  for (std::size_t age = 0; age < outbox.size(); ++age) collector.add_again(outbox[age], 0);
  return collector.finish();
}

void Pipeline::confirm(bool commit) {
  const Call call{*impl_};
  impl_->working().outbox.keep_newest(0);
  impl_->defer_commit(false);
  if (commit) impl_->commit();
}

void Pipeline::run(Source& source, Sink& sink, const RunOptions& options) {
  const Call call{*impl_};
  // Earlier calls that deferred their commit may have left the rejects attached.
  if (impl_->committer().has_sinks()) impl_->commit();
  detail::run(*impl_, source, sink, options);
}

std::unique_ptr<Snapshot> Pipeline::snapshot() const { return store_of(*impl_).snapshot(); }

Offsets Pipeline::offsets() const {
  const auto lock = impl_->lock();
  impl_->check_usable();
  Offsets offsets;
  for (const auto& [name, position] : impl_->working().positions.all()) {
    if (name.starts_with(detail::kOffsetPrefix)) {
      offsets[name.substr(detail::kOffsetPrefix.size())] = position;
    }
  }
  return offsets;
}

Value Pipeline::state(std::span<const std::string> key) const {
  const auto lock = impl_->lock();
  impl_->check_usable();
  Value shown;
  impl_->engine().find_states(detail::encode_key(job().key, key),
                              [&](const Stage& stage, const auto& states, auto slot) {
                                shown.set(stage.name, states.show(slot));
                              });
  return shown;
}

std::optional<std::string> Pipeline::save(std::string_view stage,
                                          std::span<const std::string> key) const {
  const auto lock = impl_->lock();
  impl_->check_usable();
  std::vector<std::string> names;
  std::ranges::transform(job().stages, std::back_inserter(names), &Stage::name);
  if (std::ranges::count(names, stage) == 0) {
    throw UsageError(detail::unknown_name("stage", stage, names));
  }
  std::optional<std::string> saved;
  impl_->engine().find_states(detail::encode_key(job().key, key),
                              [&](const Stage& found, const auto& states, auto slot) {
                                if (found.name != stage) return;
                                detail::OutputArchive archive;
                                states.save(slot, archive);
                                saved = found.op.seal(archive.bytes.view());
                              });
  return saved;
}

Stats Pipeline::stats() const {
  const auto lock = impl_->lock();
  return impl_->stats();
}

bool Pipeline::has_failed() const {
  const auto lock = impl_->lock();
  return impl_->has_failed();
}

Rescaled Pipeline::rescale(WorkerCount workers) { return impl_->router().rescale(workers); }
WorkerReport Pipeline::workers() const { return impl_->router().report(); }
const Job& Pipeline::job() const { return impl_->job(); }
bool Pipeline::has_store() const { return impl_->store() != nullptr; }
const Sink* Pipeline::rejects() const { return impl_->rejects().sink(); }

std::uint64_t detail::edit_pipeline(Pipeline& pipeline, const detail::Editor& editor) {
  PipelineImpl& impl = PipelineImpl::of(pipeline);
  const Call call{impl};
  store_of(impl);
  impl.commit();
  return impl.edit(editor);
}

std::shared_ptr<detail::StatusMonitor> detail::monitor_of(const Pipeline& pipeline) {
  return PipelineImpl::of(pipeline).monitor();
}

}  // namespace stillwell
