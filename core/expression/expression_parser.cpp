#include <algorithm>
#include <initializer_list>
#include <numbers>
#include <utility>

#include <fmt/format.h>

#include "stillwell/core/error.hpp"
#include "stillwell/core/text.hpp"
#include "syntax.hpp"

namespace stillwell::detail::formula {
namespace {

bool is_numeral(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  return is_letter || is_numeral(c) || c == '_' || c == '.' ||
         static_cast<unsigned char>(c) >= 0x80;
}

const Function* find_function(std::span<const Function> all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Function::name);
  return found == all.end() ? nullptr : &*found;
}

/// Suggests the replacement for an operator from another language.
std::string_view hint_for(std::string_view token) {
  if (token == "=") return "; write == to compare";
  if (token == "&") return "; write and";
  if (token == "|") return "; write or";
  if (token == "!") return "; write not";
  return token == "^" ? "; write ** for a power" : "";
}

bool starts_character(char c) { return (c & 0xC0) != 0x80; }

std::ptrdiff_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

/// Shows the byte offset `at`, which has `before` characters before it.
std::string place(std::string_view text, std::size_t at, std::ptrdiff_t before) {
  constexpr std::size_t kReach = 70;
  const auto boundary = [&](std::size_t i) {
    while (i < text.size() && !starts_character(text[i])) ++i;
    return i;
  };
  const std::size_t first = boundary(at - std::min(at, kReach));
  std::string shown{text.substr(first, boundary(at + kReach) - first)};
  std::ranges::replace_if(shown, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  return fmt::format("at character {}:\n  {}\n  {:{}}^", before + 1, shown, "",
                     count_characters(text.substr(first, at - first)));
}

/// Recursive descent, with Python's precedence:
///
///     either     := both ("or" both)*
///     both       := negation ("and" negation)*
///     negation   := "not" negation | comparison
///     comparison := sum [("==" | "!=" | "<" | "<=" | ">" | ">=") sum | ["not"] "in" list]
///     list       := "(" either ("," either)* ")" | "[" either ("," either)* "]"
///     sum        := product (("+" | "-") product)*
///     product    := sign (("*" | "/" | "%") sign)*
///     sign       := ("-" | "+") sign | value ["**" sign]
///     value      := constant | text | column | name "(" either ("," either)* ")" | "(" either ")"
class Parser {
 public:
  explicit Parser(Syntax& syntax) : text_(syntax.text), syntax_(&syntax) {}

  void parse() {
    advance();
    either();
    if (!token().empty()) unexpected("an operator");
  }

 private:
  static constexpr int kMaxNesting = 100;
  static constexpr std::size_t kMaxNodes = 65'536;

  [[nodiscard]] std::string_view token() const { return text_.substr(at_, end_ - at_); }
  [[nodiscard]] bool is_text() const {
    return token().starts_with('"') || token().starts_with('\'');
  }
  [[nodiscard]] bool is_number() const {
    const std::string_view digits =
        text_.substr(at_ + (text_.substr(at_).starts_with('.') ? 1 : 0));
    return !digits.empty() && is_numeral(digits.front());
  }
  [[nodiscard]] bool is_column() const {
    if (token().empty() || is_number() || truth()) return false;
    if (is_any({"and", "or", "not", "in", "null", "pi"})) return false;
    return token().front() == '`' || is_word_character(token().front());
  }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> tokens) const {
    return std::ranges::count(tokens, token()) > 0;
  }
  [[nodiscard]] std::optional<bool> truth() const {
    if (!is_any({"true", "True", "false", "False"})) return std::nullopt;
    return is_any({"true", "True"});
  }
  [[nodiscard]] std::string_view content() const {
    const bool is_quoted = is_text() || token().starts_with('`');
    return is_quoted ? token().substr(1, token().size() - 2) : token();
  }

  void advance() {
    at_ = end_ = std::min(text_.find_first_not_of(" \t\r\n", end_), text_.size());
    if (at_ == text_.size()) return;
    const char first = text_[end_++];
    if (first == '"' || first == '\'' || first == '`') {
      end_ = text_.find(first, end_) + 1;
      if (end_ == 0) fail("this quote is never closed", at_);
    } else if (is_word_character(first)) {
      const auto is_exponent_sign = [&] {
        return is_number() && (text_[end_] == '-' || text_[end_] == '+') &&
               (text_[end_ - 1] == 'e' || text_[end_ - 1] == 'E');
      };
      while (end_ < text_.size() && (is_word_character(text_[end_]) || is_exponent_sign())) ++end_;
    } else if (end_ < text_.size() && find_function(operators(), text_.substr(at_, 2))) {
      ++end_;
    }
  }

  std::string_view take() {
    const std::string_view taken = token();
    advance();
    return taken;
  }

  bool skip(std::string_view wanted) { return token() == wanted && !take().empty(); }

  [[noreturn]] void fail(const std::string& reason, std::size_t at) const {
    syntax_->fail(reason, at);
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail(fmt::format("expected {}, found {}{}", wanted,
                     token().empty() ? "the end" : quote(token()), hint_for(token())),
         at_);
  }

  void emit(const Node& node) {
    depth_ = depth_ + 1 - node.arguments();
    if (depth_ > kStackDepth) fail("this is nested too deeply", at_);
    if (syntax_->nodes.size() == kMaxNodes) fail("this formula has too many parts", at_);
    syntax_->nodes.push_back(node);
  }

  void emit_call(std::string_view name, std::size_t at) {
    const Function* function = find_function(operators(), name);
    if (function == nullptr) function = find_function(functions(), name);
    emit({.at = at,
          .function = function,
          .is_condition = function != nullptr && function->is_condition});
  }

  void emit_column(const std::string& name, std::size_t at) {
    std::vector<NamedInput>& inputs = syntax_->inputs;
    const auto index = static_cast<std::size_t>(std::ranges::find(inputs, name, &NamedInput::name) -
                                                inputs.begin());
    if (index == inputs.size()) {
      // Every column needs a position, so count on from the previous one.
      characters_ += count_characters(text_.substr(counted_, at - counted_));
      counted_ = at;
      inputs.push_back({name, place(text_, at, characters_)});
    }
    emit({.at = at, .input = index});
  }

  void joined(void (Parser::*part)(), std::initializer_list<std::string_view> signs) {
    (this->*part)();
    while (is_any(signs)) {
      const std::size_t at = at_;
      const std::string_view sign = take();
      (this->*part)();
      emit_call(sign, at);
    }
  }

  void nested(void (Parser::*part)()) {
    if (++nesting_ > kMaxNesting) fail("this is nested too deeply", at_);
    (this->*part)();
    --nesting_;
  }

  void either() { joined(&Parser::both, {"or"}); }
  void both() { joined(&Parser::negation, {"and"}); }
  void sum() { joined(&Parser::product, {"+", "-"}); }
  void product() { joined(&Parser::sign, {"*", "/", "%"}); }

  void negation() {
    const std::size_t at = at_;
    if (skip("not")) {
      nested(&Parser::negation);
      emit_call("not", at);
    } else {
      comparison();
    }
  }

  void comparison() {
    const auto compares = [&] { return is_any({"==", "!=", "<", "<=", ">", ">=", "in"}); };
    const std::size_t first = syntax_->nodes.size();
    sum();
    const std::size_t at = at_;
    if (is_any({"in", "not"})) {
      membership(first);
    } else if (compares()) {
      const std::string_view sign = take();
      const bool has_null = drop_null();
      sum();
      emit_comparison(sign, has_null || drop_null(), at);
    }
    if (compares()) fail("join two comparisons with and", at_);
  }

  /// Removes the last operand if it is `null`.
  bool drop_null() {
    if (!syntax_->nodes.back().is_null()) return false;
    syntax_->nodes.pop_back();
    --depth_;
    return true;
  }

  /// `x == null` means `missing(x)`.
  void emit_comparison(std::string_view sign, bool with_null, std::size_t at) {
    if (with_null && sign != "==" && sign != "!=") {
      fail("nothing is less or greater than null; test for it with missing()", at);
    }
    emit_call(with_null ? std::string_view{"missing"} : sign, at);
    if (with_null && sign == "!=") emit_call("not", at);
  }

  /// Parses `in (a, b)` as `x == a or x == b`, where `x` is the nodes from `first` on.
  void membership(std::size_t first) {
    const std::size_t at = at_;
    const bool negates = skip("not");
    if (!skip("in")) unexpected("in");
    if (!is_any({"(", "["})) unexpected("a list such as (1, 2)");
    const std::string closing = take() == "(" ? ")" : "]";
    const std::vector<Node> subject(syntax_->nodes.begin() + static_cast<std::ptrdiff_t>(first),
                                    syntax_->nodes.end());
    const auto item = [&] {
      nested(&Parser::either);
      emit_comparison("==", drop_null(), at);
    };
    item();
    while (skip(",") && token() != closing) {
      for (const Node& node : subject) emit(node);
      item();
      emit_call("or", at);
    }
    if (!skip(closing)) unexpected("an operator, a comma or " + closing);
    if (negates) emit_call("not", at);
  }

  void sign() {
    std::size_t at = at_;
    if (is_any({"-", "+"})) {
      const bool negates = take() == "-";
      nested(&Parser::sign);
      if (negates) emit_call("negate", at);
      return;
    }
    value();
    at = at_;
    if (!skip("**")) return;
    nested(&Parser::sign);
    emit_call("**", at);
  }

  void value() {
    const std::size_t at = at_;
    if (skip("(")) {
      nested(&Parser::either);
      if (!skip(")")) unexpected("an operator or )");
    } else if (is_column()) {
      const std::string name{content()};
      const bool is_quoted = take().starts_with('`');
      if (!is_quoted && skip("(")) {
        call(name, at);
      } else {
        emit_column(name, at);
      }
    } else if (is_any({"null", "pi"})) {
      emit({.at = at, .number = take() == "pi" ? std::numbers::pi : kMissing});
    } else if (is_number() || truth()) {
      const double number = parse_number(token()).value_or(kMissing);
      if (is_missing(number)) {
        fail(quote(token()) + " is not a finite number; put a column's name in `backticks`", at);
      }
      if (std::ranges::all_of(token(), is_numeral) && number > 0x1p53 - 1) {
        fail("a number this long is not exact; to match an id, put it in quotes", at);
      }
      emit({.at = at, .number = number, .is_condition = truth().has_value()});
      advance();
    } else if (is_text()) {
      emit({.at = at, .text = content()});
      advance();
    } else {
      unexpected("a value");
    }
  }

  void call(const std::string& name, std::size_t at) {
    const Function* const function = find_function(functions(), name);
    if (function == nullptr) {
      std::vector<std::string> names;
      for (const Function& known : functions()) names.emplace_back(known.name);
      fail(unknown_name("function", name, names), at);
    }
    const bool folds = function->folds;
    std::size_t given = 0;
    for (bool more = token() != ")"; more; more = skip(",")) {
      nested(&Parser::either);
      if (++given > 1 && folds) emit_call(name, at);
    }
    if (!skip(")")) unexpected("an operator, a comma or )");
    if (folds ? given < 2 : given != function->arguments) {
      fail(fmt::format("{} takes {}{}, not {}", name, folds ? "at least " : "",
                       counted(function->arguments, "argument"), given),
           at);
    }
    if (!folds) emit_call(name, at);
  }

  std::string_view text_;
  Syntax* syntax_;
  /// The byte offset of the last new column, and the number of characters before it.
  std::size_t counted_ = 0;
  std::ptrdiff_t characters_ = 0;
  /// The byte range of the current token.
  std::size_t at_ = 0;
  std::size_t end_ = 0;
  std::size_t depth_ = 0;
  int nesting_ = 0;
};

}  // namespace

void Syntax::fail(const std::string& reason, std::size_t at) const {
  const std::ptrdiff_t before = count_characters(std::string_view{text}.substr(0, at));
  throw UsageError(NamedInput{"", place(text, at, before)}.locate(reason));
}

std::shared_ptr<const Syntax> parse_syntax(std::string_view text) {
  constexpr std::size_t kLongest = 16'384;
  if (text.size() > kLongest) {
    throw UsageError(fmt::format("an expression may have at most {}, and this one has {}",
                                 counted(kLongest, "byte"), counted(text.size(), "byte")));
  }
  auto syntax = std::make_shared<Syntax>();
  syntax->text = text;
  Parser{*syntax}.parse();
  return syntax;
}

}  // namespace stillwell::detail::formula
