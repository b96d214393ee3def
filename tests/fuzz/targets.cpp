// libFuzzer's targets: one for each parser and decoder of our own. Any input may throw one of
// Stillwell's errors, and none may do anything worse.
//
//     STILLWELL_FUZZ=TARGET stillwell_fuzz [OPTION...] CORPUS
//
// With no target, it lists them.

#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "core/data/checksum.hpp"
#include "io/http/access.hpp"
#include "io/http/message.hpp"
#include "io/kafka/address.hpp"
#include "state/format/from_json.hpp"
#include "state/format/to_json.hpp"
#include "state/job/time_parser.hpp"
#include "state/store/location.hpp"
#include "state/store/rocks/database.hpp"
#include "stillwell/core/expression.hpp"
#include "stillwell/core/text.hpp"
#include "stillwell/io/export.hpp"
#include "stillwell/io/files.hpp"
#include "stillwell/io/job_file.hpp"
#include "stillwell/state/key_step.hpp"
#include "stillwell/state/reader.hpp"
#include "temp_folder.hpp"

namespace stillwell::fuzz {
namespace {

using detail::decode_value;
using detail::encode_value;
using detail::store_name;

using Seeds = std::vector<std::string>;
using namespace std::string_literals;

constexpr const char* kJob = R"(key = "k"
time = "t"
max_delay = "2s"
[[stage]]
name = "m"
op = "rolling_mean"
input = "v.x"
window = 3
center = true
)";
constexpr const char* kCsv = "k,t,v.x,note\na,1,2.5,\"x\"\"\ny\"\nb,2,NA,\na,9,1e3,z\n";

Job sample_job() {
  static const Job job = parse_job(kJob, "the job", builtin_catalogue());
  Job one = job;
  one.set("workers", 1);
  return one;
}

std::string file_with(const char* name, std::string_view bytes) {
  static const TempFolder folder;
  std::string path = folder.path() + '/' + name;
  std::ofstream{path, std::ios::binary} << bytes;
  return path;
}

void expect(bool holds) {
  if (!holds) std::abort();
}

template <class Work>
void attempt(const Work& work) try {
  work();
} catch (const Error&) {
  return;
}

void run_file(const char* name, std::string_view bytes) {
  Pipeline pipeline{sample_job(), nullptr, rejects_sink("/dev/null")};
  const Format format = bytes.size() % 2 == 0 ? Format::Csv : Format::Jsonl;
  const Dialect dialect{.quoting = bytes.size() % 5 == 0 ? "none" : ""};
  run_files(pipeline, file_with(name, bytes), "/dev/null",
            {.source = {.dialect = dialect}, .sink = {format, true, bytes.size() % 3 == 0}});
}

/// The first line is a time_format, if there are two.
void read_time(std::string_view text) {
  const std::size_t end = text.find('\n');
  Job job{.timezone = text.size() % 2 == 0 ? "Europe/Paris" : ""};
  if (end != std::string_view::npos) job.time_format = text.substr(0, end);
  const std::string_view cell = text.substr(end + 1);
  (void)parse_duration(text);
  (void)detail::parse_size(text);
  detail::TimeScale unit;
  std::vector<Time> scratch;
  Problems problems;
  const Time time = *detail::TimeParser{job.time_format, job.timezone, job.ambiguous_time}.read(
      {std::span{&cell, 1}}, "t", {}, unit, scratch, problems);
  if (problems.empty()) expect(parse_time(format_time(time)) == time);
}

const std::vector<std::pair<AnyOperator, std::size_t>>& examples() {
  static const auto all = [] {
    std::vector<std::pair<AnyOperator, std::size_t>> made;
    for (const Catalogue::Entry& entry : builtin_catalogue().entries()) {
      for (const detail::Example& example : entry.info->examples) {
        made.emplace_back(entry.make(example.arguments),
                          example.inputs + (entry.input == detail::InputKind::Observation ? 1 : 0));
      }
    }
    return made;
  }();
  return all;
}

void feed_rows(detail::StateArray& states, std::size_t example) {
  const auto& [op, width] = examples()[example];
  std::array<double, 12> xs{1, 2, 0.5, 3, 3, 0, 7, 1, 2, 4, 1, 0};
  std::array<Time, xs.size()> times{};
  for (std::size_t i = 0; i < times.size(); ++i) times[i] += std::chrono::seconds{i};
  const std::vector<const double*> columns(width, xs.data());
  detail::Emitted emitted{op.signature().outputs};
  states.feed({.rows = xs.size(), .numbers = columns, .times = times.data()}, emitted);
}

/// The first byte picks an operator.
void load_state(std::string_view bytes, bool is_json) {
  const std::size_t example =
      bytes.empty() ? examples().size() : static_cast<unsigned char>(bytes[0]);
  if (example >= examples().size()) return;
  const AnyOperator& op = examples()[example].first;
  bytes.remove_prefix(1);
  detail::Buffer converted;
  if (is_json)
    detail::json::read_state(converted, op.signature().schema, detail::json::parse(bytes));
  const std::unique_ptr<detail::StateArray> states =
      op.load_one(is_json ? converted.view() : bytes);
  (void)states->show(0);
  feed_rows(*states, example);
}

Seeds state_seeds(bool as_json) {
  Seeds seeds;
  for (std::size_t i = 0; i < examples().size(); ++i) {
    const AnyOperator& op = examples()[i].first;
    const std::unique_ptr<detail::StateArray> states = op.load_one(op.initial_state());
    feed_rows(*states, i);
    detail::OutputArchive archive;
    states->save(0, archive);
    detail::Buffer text;
    detail::ByteReader in{archive.bytes.view()};
    if (as_json) detail::json::write_state(text, op.signature().schema, in);
    seeds.push_back(static_cast<char>(i) + std::string{(as_json ? text : archive.bytes).view()});
  }
  return seeds;
}

StepResult take_step(std::string_view state, bool final) {
  const std::array<std::string_view, 3> keys{"a", "a", "a"};
  const std::array<double, 3> numbers{1, 5, 9};
  Batch rows;
  rows.add("k", keys).add("t", numbers).add("v.x", numbers);
  return step(sample_job(), state, &rows, {.final = final});
}

/// A step's state is a whole store, so this reaches the decoders of all that a store holds.
void open_step(std::string_view body) {
  const std::string state = std::string{body} + detail::checksum("SWKS", body);
  attempt([&] { (void)decode_state(state, &builtin_catalogue()); });
  (void)take_step(state, true);
}

Seeds export_seeds() {
  const std::shared_ptr<Store> store = memory_store();
  Pipeline pipeline{sample_job(), store};
  run_files(pipeline, file_with("in.csv", kCsv), "/dev/null", {.run = {.keep_open = true}});
  const std::string path = file_with("export", "");
  export_state(*store->snapshot(), path);
  std::ostringstream text;
  text << std::ifstream{path}.rdbuf();
  return {text.str()};
}

void import_bytes(std::string_view bytes) {
  const std::shared_ptr<Store> store = memory_store();
  import_state(*store, file_with("export", bytes), {.catalogue = &builtin_catalogue()});
  (void)StateReader{store->snapshot(), &builtin_catalogue()}.info();
}

void read_places(std::string_view bytes) {
  const std::string text{bytes};
  // That setting would name a file to read.
  if (text.find("config") == std::string::npos) attempt([&] { detail::kafka::Address{text}; });
  attempt([&] { (void)store_name(text); });
  attempt([&] { (void)detail::http::Query{text}.count("limit", 1, 10); });
  attempt([&] { (void)parse_shards(text); });
  detail::http::Access{{"127.0.0.1:0", ""}}.check(text, text);
}

struct Target {
  std::string_view name;
  void (*run)(std::string_view);
  Seeds (*seeds)();
};

constexpr std::array<Target, 13> kTargets{{
    {"csv", [](std::string_view it) { run_file("in.csv", it); },
     [] {
       return Seeds{
           kCsv,
           "Title\r\nK; T; v.x;\r\na; 13/04/2026 10:00; 1.234,5;\r\n\xE9; 03/04/2026; 1,234;\r\n",
           "k\tt\tv.x\tnote\na\t1\t2\t\"\na\t2\t3\t\"\n",
           "sep=|\rk|t|v.x\r|||\ra|Mar 4 2026|1 234\r",
           "\xFF\xFEk\0,\0t\0,\0v\0.\0x\0\n\0a\0,\0\x31\0,\0\x32\0"s,
           "\x1F\x8B\x08\0\0\0\0\0\0\x03\x01\x0E\0\xF1\xFFk,t,v.x\na,1,2\n"s,
           "\x28\xB5\x2F\xFD\x20\x0E\x71\0\0k,t,v.x\na,1,2\n"s};
     }},
    {"jsonl", [](std::string_view it) { run_file("in.jsonl", it); },
     [] {
       return Seeds{R"({"k": "a\u00e9", "t": 1, "v": {"x": -1.5e3, "y": [null, true]}}
{"K": 7.0, "t": "2026-01-01T00:00:00Z", "v.x": NaN})"};
     }},
    {"time", read_time,
     [] {
       return Seeds{"2026-03-29T02:30:00.5+01:00",
                    "Wed, 4th March 2026 at 3:05 pm GMT+1",
                    "13/04/26 24:00",
                    "Mar 4 10:15:00 UTC 2026",
                    "20260304T101500Z",
                    "1772619300.25",
                    "1h30m",
                    "1.5GiB",
                    "%d/%m/%Y %H:%M:%S.%f%z\n03/04/2026 10:00:00.5+0100",
                    "excel\n46085.5"};
     }},
    {"job",
     [](std::string_view it) {
       const JobFile file = parse_job_file(it, "job", builtin_catalogue());
       (void)format_job(file.job, file.run);
     },
     [] {
       return Seeds{kJob,
                    "where = 'x > 1'\n[[stage]]\nname='k'\nop='kalman'\ninput=['x']\nF=[[1.0]]\n"};
     }},
    {"stage", [](std::string_view it) { (void)parse_stage(it, builtin_catalogue()); },
     [] {
       Seeds seeds{"a=hampel(x, window=7) | ema(halflife='5s')",
                   "a=kalman(x, y, H=[[1], [1]], pick=x)", "a=expr(x + 1)"};
       for (const auto& entry : builtin_catalogue().entries()) {
         for (const detail::ParamInfo& param : entry.info->params) {
           seeds.push_back(fmt::format("a={}(x, {}=3)", entry.info->name, param.name));
         }
       }
       return seeds;
     }},
    {"expression",
     [](std::string_view it) {
       const detail::Expression formula{it};
       const std::size_t inputs = formula.inputs().size();
       (void)formula.evaluate(std::vector<double>(inputs, 1.5));
       std::vector<detail::ColumnRole> roles(inputs);
       for (std::size_t i = 0; i < inputs; ++i) {
         roles[i] = static_cast<detail::ColumnRole>((it.size() >> (i % 8)) % 5);
       }
       const std::vector<std::string_view> texts{"", "1.5", " On", "2026-03-01T08:30"};
       const std::vector<Column> columns(inputs, Column{std::span<const std::string_view>{texts}});
       OwnedColumn out;
       formula.evaluate(columns, texts.size(), nullptr, out);
       formula.specialised(roles).evaluate(columns, texts.size(), nullptr, out);
       expect(out.size() == texts.size());
     },
     [] {
       return Seeds{"not -a ** 2 % 3 >= max(b, `c d`, 1e-3) or host != 'x' and true",
                    "if(lower(a) not in ('on', b, null), coalesce(a, b), null)",
                    "hour(t) < pi or date(t) > '2026-01-01' and time(t) - u == atan2(a, 1)"};
     }},
    {"value",
     [](std::string_view it) {
       const std::string bytes = encode_value(decode_value(it));
       expect(encode_value(decode_value(bytes)) == bytes);
       (void)decode_value(bytes).json();
     },
     [] {
       return Seeds{
           encode_value(Value::object({{"a", Value::list({1, 2.5, "x", true, Time{}, {}})}}))};
     }},
    {"state", [](std::string_view it) { load_state(it, false); },
     [] { return state_seeds(false); }},
    {"json_state", [](std::string_view it) { load_state(it, true); },
     [] { return state_seeds(true); }},
    {"step", open_step,
     [] {
       const std::string state = take_step({}, false).state;
       return Seeds{state.substr(0, state.size() - 8)};
     }},
    {"export", import_bytes, export_seeds},
    {"record",
     [](std::string_view it) {
       attempt([&] { expect(detail::rocks::Header::decode(it).encode() == it); });
       detail::for_each_change(it, [](const detail::Change&) {});
     },
     [] { return Seeds{detail::rocks::Header{{{{16, 3}, 1}}}.encode(), "\1k\2v"}; }},
    {"url", read_places,
     [] {
       return Seeds{"kafka://a:1/t?key=k&patience=2s&x=%26", "postgresql://u:p@h/d?schema=s",
                    "/api?limit=3&a=%20", "0-3,7", "[::1]:80"};
     }},
}};

const Target* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, concurrency-mt-unsafe, misc-use-internal-linkage)
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const char* const name = std::getenv("STILLWELL_FUZZ");
  chosen = std::ranges::find(kTargets, name != nullptr ? name : "", &Target::name);
  if (chosen == kTargets.end()) {
    for (const Target& target : kTargets) fmt::print("{}\n", target.name);
    std::exit(0);
  }
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  for (int number = 0; const std::string& seed : chosen->seeds()) {
    std::ofstream{corpus / fmt::format("seed-{}", number++), std::ios::binary} << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  attempt([&] { chosen->run({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
// NOLINTEND(readability-identifier-naming, concurrency-mt-unsafe, misc-use-internal-linkage)

}  // namespace stillwell::fuzz
