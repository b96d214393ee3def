#include "io/config/stage_text.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell {
namespace {

using detail::quote;
using detail::trim;

/// stage := name "=" step ("|" step)*
/// step  := word "(" [argument ("," argument)*] ")" | word "(" formula ")"
/// argument := word | word "=" value
/// value := word | "[" [value ("," value)*] "]"
/// A word is quoted, or runs to the next punctuation. A formula is for an operator whose only
/// parameter is a string.
class StageParser {
 public:
  StageParser(std::string_view text, const Catalogue& catalogue)
      : text_(text), rest_(text), catalogue_(&catalogue) {}

  Value parse() {
    Value stage = Value::object({{"name", word("the stage's name").text}});
    expect('=');
    Value::List steps{step(stage, true)};
    while (skip('|')) steps.push_back(step(stage, false));
    if (!trim(rest_).empty()) fail("the end");
    stage.set("op", "chain");
    stage.set("steps", steps);
    return stage;
  }

 private:
  static constexpr int kMaxDepth = 4;

  struct Word {
    std::string text;
    bool quoted;
  };

  Value step(Value& stage, bool first) {
    Value description = Value::object({{"op", word("an operator").text}});
    std::vector<std::string> inputs;
    expect('(');
    if (formula(description)) return description;
    items(')', [&] {
      const std::string name = word("a column or a parameter").text;
      if (!skip('=')) {
        if (!first) fail("=, since only the first step names columns,");
        inputs.push_back(name);
      } else if (!description[name].is_null()) {
        throw UsageError(fmt::format("stage {}: {} is given twice", quote(text_), name));
      } else if (name == "target") {
        stage.set(name, word("a column").text);
      } else {
        description.set(name, value(0));
      }
    });
    if (first) stage.set("input", Value::strings(inputs));
    return description;
  }

  /// Parses everything up to the closing bracket as the text parameter, unless it is given by name.
  bool formula(Value& description) {
    const auto entry = std::ranges::find(catalogue_->entries(), description["op"].as_string(),
                                         [](const Catalogue::Entry& it) { return it.info->name; });
    if (entry == catalogue_->entries().end()) return false;
    const std::vector<detail::ParamInfo>& params = entry->info->params;
    if (params.size() != 1 || params[0].type != detail::ParamType::Text) return false;

    std::size_t end = 0;
    for (int depth = 0; end < rest_.size() && (depth > 0 || rest_[end] != ')'); ++end) {
      const char c = rest_[end];
      if (c == '=' && trim(rest_.substr(0, end)).ends_with(params[0].name) &&
          !rest_.substr(end).starts_with("==")) {
        return false;
      }
      if (c == '(' || c == ')') depth += c == '(' ? 1 : -1;
      if (c == '"' || c == '\'' || c == '`') {
        end = std::min(rest_.find(c, end + 1), rest_.size() - 1);
      }
    }
    std::string_view text = trim(rest_.substr(0, end));
    const bool quoted = (text.starts_with('"') || text.starts_with('\'')) &&
                        text.find(text.front(), 1) == text.size() - 1;
    if (quoted) text = text.substr(1, text.size() - 2);
    description.set(params[0].name, text);
    rest_.remove_prefix(end);
    expect(')');
    return true;
  }

  Value value(int depth) {
    if (depth < kMaxDepth && skip('[')) {
      Value::List list;
      items(']', [&] { list.push_back(value(depth + 1)); });
      return list;
    }
    const auto [text, quoted] = word("a value");
    if (quoted) return text;
    if (text == "true" || text == "True") return true;
    if (text == "false" || text == "False") return false;
    const auto number = detail::is_missing_marker(text) ? std::nullopt : detail::parse_number(text);
    return number ? Value{*number} : Value{text};
  }

  template <class Item>
  void items(char close, const Item& item) {
    if (skip(close)) return;
    item();
    while (skip(',')) item();
    expect(close);
  }

  Word word(const char* wanted) {
    rest_ = trim(rest_);
    const bool quoted = rest_.starts_with('"') || rest_.starts_with('\'');
    const std::size_t end = quoted ? rest_.find(rest_.front(), 1)
                                   : std::min(rest_.find_first_of("=(),[]|"), rest_.size());
    if (end == std::string_view::npos) fail("a closing quote for the text that starts");
    if (end == 0) fail(wanted);
    Word found{std::string{quoted ? rest_.substr(1, end - 1) : trim(rest_.substr(0, end))}, quoted};
    rest_.remove_prefix(quoted ? end + 1 : end);
    return found;
  }

  bool skip(char c) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char c) {
    if (!skip(c)) fail(std::string{c});
  }

  [[noreturn]] void fail(const std::string& wanted) const {
    throw UsageError(fmt::format(
        "stage {}: expected {} at character {}. A stage looks like smooth=ema(temp, alpha=0.1)",
        quote(text_), wanted, rest_.data() - text_.data() + 1));
  }

  std::string_view text_;
  std::string_view rest_;
  const Catalogue* catalogue_;
};

}  // namespace

Stage detail::make_stage(const Value& settings, const Catalogue& catalogue) {
  if (!settings["name"].is<std::string>()) throw UsageError("a stage needs a name, as a text");
  const std::string& name = settings["name"].as_string();
  std::string_view reading = "input: ";
  try {
    std::vector<std::string> inputs = settings["input"].as_strings();
    reading = "";
    const AnyOperator op =
        catalogue.make(settings.without({"name", "input", "target"}), inputs.size());
    if (inputs.empty() && op.signature().named_inputs.empty()) {
      throw UsageError("input: expected a column's name, found none");
    }
    reading = "target: ";
    const Value& target = settings["target"];
    return {name, op, std::move(inputs), target.is_null() ? "" : target.as_string()};
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("stage {}: {}{}", quote(name), reading, error.what()));
  }
}

Stage parse_stage(std::string_view text, const Catalogue& catalogue) {
  return detail::make_stage(StageParser{text, catalogue}.parse(), catalogue);
}

}  // namespace stillwell
