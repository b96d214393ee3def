#include "stillwell/state/pipeline.hpp"

#include <algorithm>
#include <array>
#include <iterator>

#include <fmt/format.h>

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

std::size_t index_of_stage(const Job& job, std::string_view stage) {
  std::vector<std::string> names;
  std::ranges::transform(job.stages, std::back_inserter(names), &Stage::name);
  const auto index = static_cast<std::size_t>(std::ranges::find(names, stage) - names.begin());
  if (index == names.size()) throw UsageError(detail::unknown_name("stage", stage, names));
  return index;
}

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

Results Pipeline::advance(Time time, bool commit) {
  const Call call{*impl_};
  if (job().time.empty())
    throw UsageError("the job has no time column, and so no clock to advance");
  if (time == kNoTime) throw UsageError("advance needs a time");
  return detail::process(
      *impl_, nullptr, {.commit = commit},
      FlushRequest{.reason = FlushReason::Advance, .time = time, .moves_clock = true});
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
  const detail::Plan::Route everything{std::nullopt, impl_->plan().chosen};
  detail::run(*impl_, source, std::array{&sink}, {&everything, 1}, options);
}

void Pipeline::run(Source& source, std::span<Sink* const> sinks, const RunOptions& options) {
  const Call call{*impl_};
  if (sinks.empty() || sinks.size() != job().destinations.size()) {
    throw UsageError(fmt::format("the job has {}, and the run has {}",
                                 detail::counted(job().destinations.size(), "destination"),
                                 detail::counted(sinks.size(), "sink")));
  }
  detail::run(*impl_, source, sinks, impl_->plan().routes, options);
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
  const Job& resolved = impl_->resolved_job();
  bool fits = false;
  for (std::size_t i = 0; i < resolved.stages.size(); ++i) {
    const Stage& stage = resolved.stages[i];
    const detail::KeySpace space = detail::key_space(resolved, stage);
    if (space.columns.size() != key.size()) continue;
    fits = true;
    impl_->engine().find_state(i, space.encode(key), [&](const auto& states, auto slot) {
      shown.set(stage.name, states.show(slot));
    });
  }
  if (!fits) (void)detail::encode_key(job().key, key);  // It says what is expected.
  return shown;
}

std::vector<std::vector<std::string>> Pipeline::keys(std::string_view stage) const {
  const auto lock = impl_->lock();
  impl_->check_usable();
  const std::size_t index = index_of_stage(job(), stage);
  const Job& resolved = impl_->resolved_job();
  const detail::KeySpace space = detail::key_space(resolved, resolved.stages[index]);
  const bool has_other_spaces = std::ranges::any_of(resolved.stages, [&](const Stage& other) {
    return detail::key_space(resolved, other).prefix != space.prefix;
  });
  std::vector<std::vector<std::string>> found;
  const detail::WorkingState& working = impl_->working();
  const auto& in_memory = working.tables.index();
  detail::KeyIndex::Digits digits{};
  for (detail::Slot slot = 0; slot < in_memory.size(); ++slot) {
    if (!in_memory.is_used(slot)) continue;
    const std::string_view key = in_memory.text(slot, digits);
    const bool is_of_another_space =
        space.prefix.empty() ? has_other_spaces && key.starts_with(detail::KeySpace::kMarker)
                             : !key.starts_with(space.prefix);
    if (is_of_another_space) continue;
    impl_->engine().find_state(index, key,
                               [&](const auto&, auto) { found.push_back(space.decode(key)); });
  }
  for (std::uint32_t shard = 0; shard < kShards; ++shard) {
    working.cold.scan({working.stage_tables[index], shard},
                      [&](auto key, auto) { found.push_back(space.decode(key)); });
  }
  std::ranges::sort(found);
  return found;
}

std::optional<std::string> Pipeline::save(std::string_view stage,
                                          std::span<const std::string> key) const {
  const auto lock = impl_->lock();
  impl_->check_usable();
  const std::size_t index = index_of_stage(job(), stage);
  const Job& resolved = impl_->resolved_job();
  const std::string encoded = detail::key_space(resolved, resolved.stages[index]).encode(key);
  const AnyOperator& given = job().stages[index].op;
  std::optional<std::string> saved;
  impl_->engine().find_state(index, encoded, [&](const auto& states, auto slot) {
    detail::OutputArchive archive;
    states.save(slot, archive);
    std::string_view bytes = archive.bytes.view();
    if (given.signature().text_use != detail::TextUse::None) {
      // The stage's text follows the operator's own state.
      bytes = bytes.substr(0, given.initial_state().size());
    }
    saved = given.seal(bytes);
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

const Job& detail::resolved_job(const Pipeline& pipeline) {
  return PipelineImpl::of(pipeline).resolved_job();
}

bool detail::has_changed_job(Pipeline& pipeline) {
  return PipelineImpl::of(pipeline).committer().has_changed_job();
}

Positions detail::positions_of(const Pipeline& pipeline) {
  const auto lock = PipelineImpl::of(pipeline).lock();
  return PipelineImpl::of(pipeline).working().positions;
}

std::shared_ptr<detail::StatusMonitor> detail::monitor_of(const Pipeline& pipeline) {
  return PipelineImpl::of(pipeline).monitor();
}

}  // namespace stillwell
