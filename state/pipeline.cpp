#include "stillwell/state/pipeline.hpp"

#include <algorithm>
#include <utility>

#include "state/machinery.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

using detail::Closing;
using detail::Machinery;
using detail::Sweep;
using detail::unknown_name;

using Pass = detail::Turnstile::Pass;

/// Spans a call that changes the pipeline: times it, and lets go of the sinks if it fails.
class Call {
 public:
  explicit Call(Machinery& parts)
      : pass_(parts.turnstile), parts_(&parts), start_(std::chrono::steady_clock::now()) {
    parts.check_usable();
    parts.call_start = start_;
    parts.router.between_batches(start_ - parts.call_end);
    parts.watch->start_call(start_);
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() {
    if (parts_->failed) parts_->committer.abandon();
    parts_->call_end = std::chrono::steady_clock::now();
    parts_->stats.seconds += std::chrono::duration<double>{parts_->call_end - start_}.count();
    parts_->call_start.reset();
    parts_->watch->offer();
  }

 private:
  Pass pass_;
  Machinery* parts_;
  std::chrono::steady_clock::time_point start_;
};

}  // namespace

Pipeline::Pipeline(Job job, std::shared_ptr<Store> store, std::unique_ptr<Sink> rejects,
                   const JobChange& change)
    : parts_(std::make_unique<Machinery>(std::move(job), std::move(store), std::move(rejects),
                                         change)) {}
Pipeline::Pipeline(Pipeline&&) noexcept = default;
Pipeline& Pipeline::operator=(Pipeline&&) noexcept = default;
Pipeline::~Pipeline() = default;

Results Pipeline::process(const Frame& frame, const ProcessOptions& options) {
  const Call call{*parts_};
  std::optional<Sweep> sweep;
  if (job().idle_timeout) sweep = Sweep{Closing::Reason::Idle};
  if (options.final) sweep = Sweep{Closing::Reason::Drain};
  return detail::process(*parts_, &frame, options, sweep);
}

Results Pipeline::drain(bool commit) {
  const Call call{*parts_};
  return detail::process(*parts_, nullptr, {.commit = commit}, Sweep{Closing::Reason::Drain});
}

Results Pipeline::release_idle(bool commit) {
  const Call call{*parts_};
  return detail::process(*parts_, nullptr, {.commit = commit}, Sweep{Closing::Reason::Idle});
}

void Pipeline::commit() {
  const Call call{*parts_};
  parts_->commit();
}

Results Pipeline::pending() const {
  const Pass pass{parts_->turnstile};
  parts_->check_usable();
  return detail::pending(*parts_);
}

void Pipeline::confirm(bool commit) {
  const Call call{*parts_};
  parts_->working.outbox.keep_youngest(0);
  parts_->turnstile.set_unsettled(true);
  if (commit) parts_->commit();
}

void Pipeline::run(Source& source, Sink& sink, const RunOptions& options) {
  const Call call{*parts_};
  if (parts_->committer.has_sinks()) parts_->commit();  // The rejects of calls that share a commit.
  detail::run(*parts_, source, sink, options);
}

std::uint64_t Pipeline::edit(const Editor& editor) {
  const Call call{*parts_};
  parts_->check_has_store();
  parts_->commit();
  return parts_->edit(editor);
}

std::unique_ptr<Snapshot> Pipeline::snapshot() const {
  parts_->check_has_store();
  return parts_->store->snapshot();
}

Offsets Pipeline::offsets() const {
  const Pass pass{parts_->turnstile};
  parts_->check_usable();
  Offsets offsets;
  for (const auto& [name, position] : parts_->working.positions.all()) {
    if (name.starts_with(detail::kOffsetPrefix)) {
      offsets[name.substr(detail::kOffsetPrefix.size())] = position;
    }
  }
  return offsets;
}

Value Pipeline::state(std::span<const std::string> key) const {
  const Pass pass{parts_->turnstile};
  parts_->check_usable();
  Value shown;
  parts_->engine.find_states(detail::encode_key(job().key, key),
                             [&](const Stage& stage, const StateArray& states, Slot slot) {
                               shown.set(stage.name, states.show(slot));
                             });
  return shown;
}

std::optional<std::string> Pipeline::save(std::string_view stage,
                                          std::span<const std::string> key) const {
  const Pass pass{parts_->turnstile};
  parts_->check_usable();
  std::vector<std::string> names;
  std::ranges::transform(job().stages, std::back_inserter(names), &Stage::name);
  if (std::ranges::count(names, stage) == 0) throw UsageError(unknown_name("stage", stage, names));
  std::optional<std::string> saved;
  parts_->engine.find_states(detail::encode_key(job().key, key),
                             [&](const Stage& found, const StateArray& states, Slot slot) {
                               if (found.name != stage) return;
                               OutputArchive archive;
                               states.save(slot, archive);
                               saved = found.op.seal(archive.bytes.view());
                             });
  return saved;
}

std::shared_ptr<detail::Watch> Pipeline::watch() const { return parts_->watch; }

Rescaled Pipeline::rescale(WorkerCount workers) { return parts_->router.rescale(workers); }
WorkerReport Pipeline::workers() const { return parts_->router.report(); }

Stats Pipeline::stats() const {
  const Pass pass{parts_->turnstile};
  return parts_->current_stats();
}

const Job& Pipeline::job() const { return parts_->job; }
bool Pipeline::has_store() const { return parts_->store != nullptr; }
bool Pipeline::has_failed() const {
  const Pass pass{parts_->turnstile};
  return parts_->has_failed();
}
const Sink* Pipeline::rejects() const { return parts_->rejects.get(); }

}  // namespace stillwell
