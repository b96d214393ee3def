#include <algorithm>
#include <initializer_list>
#include <utility>

#include <fmt/format.h>

#include "functions.hpp"
#include "stillwell/core/error.hpp"
#include "stillwell/core/expression.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

bool is_numeral(char c) { return c >= '0' && c <= '9'; }

bool is_word_character(char c) {
  const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  return is_letter || is_numeral(c) || c == '_' || c == '.' ||
         static_cast<unsigned char>(c) >= 0x80;
}

const Function* find_function(std::span<const Function> functions, std::string_view name) {
  const auto found = std::ranges::find(functions, name, &Function::name);
  return found == functions.end() ? nullptr : &*found;
}

/// Suggests the replacement for an operator from another language.
std::string_view hint_for(std::string_view token) {
  if (token == "=") return "; write == to compare";
  if (token == "&") return "; write and";
  if (token == "|") return "; write or";
  if (token == "!") return "; write not";
  return token == "^" ? "; write ** for a power" : "";
}

}  // namespace

/// Recursive descent, with Python's precedence:
///
///     either     := both ("or" both)*
///     both       := negation ("and" negation)*
///     negation   := "not" negation | comparison
///     comparison := sum [("==" | "!=" | "<" | "<=" | ">" | ">=") sum]
///     sum        := product (("+" | "-") product)*
///     product    := sign (("*" | "/" | "%") sign)*
///     sign       := ("-" | "+") sign | value ["**" sign]
///     value      := number | column | name "(" either ("," either)* ")" | "(" either ")"
///
/// A string may appear only on one side of `==` or `!=`, with a column on the other.
class Expression::Parser {
 public:
  Parser(std::string_view text, Expression& expression) : text_(text), expression_(&expression) {}

  void parse() {
    advance();
    either();
    if (!token().empty()) unexpected("an operator");
  }

 private:
  static constexpr int kMaxNesting = 100;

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
    if (token().empty() || is_number() || is_any({"and", "or", "not"}) || truth()) return false;
    return token().front() == '`' || is_word_character(token().front());
  }
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> tokens) const {
    return std::ranges::count(tokens, token()) > 0;
  }
  [[nodiscard]] std::optional<bool> truth() const {
    if (!is_any({"true", "True", "false", "False"})) return std::nullopt;
    return is_any({"true", "True"});
  }
  [[nodiscard]] std::string content() const {
    const bool is_quoted = is_text() || token().starts_with('`');
    return std::string{is_quoted ? token().substr(1, token().size() - 2) : token()};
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
    } else if (end_ < text_.size() && find_function(expression_operators(), text_.substr(at_, 2))) {
      ++end_;
    }
  }

  std::string_view take() {
    const std::string_view taken = token();
    advance();
    return taken;
  }

  bool skip(std::string_view wanted) { return token() == wanted && !take().empty(); }

  [[nodiscard]] std::string place(std::size_t at) const {
    constexpr std::size_t kReach = 70;
    const auto starts_character = [](char c) { return (c & 0xC0) != 0x80; };
    const auto characters = [&](std::size_t from) {
      return std::ranges::count_if(text_.substr(from, at - from), starts_character);
    };
    const auto boundary = [&](std::size_t i) {
      while (i < text_.size() && !starts_character(text_[i])) ++i;
      return i;
    };
    const std::size_t first = boundary(at - std::min(at, kReach));
    std::string shown{text_.substr(first, boundary(at + kReach) - first)};
    std::ranges::replace_if(shown, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
    // Every column reference needs a position, so count incrementally from the previous one.
    auto& [byte, before] = counted_;
    for (; byte < at; ++byte) before += starts_character(text_[byte]) ? 1 : 0;
    for (; byte > at; --byte) before -= starts_character(text_[byte - 1]) ? 1 : 0;
    return fmt::format("at character {}:\n  {}\n  {:{}}^", before + 1, shown, "",
                       characters(first));
  }

  [[noreturn]] void fail(const std::string& reason, std::size_t at) const {
    throw UsageError(NamedInput{"", place(at)}.locate(reason));
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail(fmt::format("expected {}, found {}{}", wanted,
                     token().empty() ? "the end" : quote(token()), hint_for(token())),
         at_);
  }

  void emit(Instruction instruction, bool is_condition) {
    depth_ = depth_ + 1 - instruction.arguments;
    if (depth_ > kStackDepth) fail("this is nested too deeply", at_);
    expression_->program_.push_back(instruction);
    expression_->is_condition_ = is_condition;
  }

  void emit(const Function& function) {
    emit({function.apply, function.arguments}, function.is_condition);
  }
  void emit(std::string_view sign) { emit(*find_function(expression_operators(), sign)); }

  void emit(Term term) {
    std::vector<Term>& terms = expression_->terms_;
    const auto same = std::ranges::find_if(terms, [&](const Term& other) {
      return other.column.name == term.column.name && other.text == term.text;
    });
    emit({.term = static_cast<std::size_t>(same - terms.begin())}, term.text.has_value());
    if (same == terms.end()) terms.push_back(std::move(term));
  }

  void joined(void (Parser::*part)(), std::initializer_list<std::string_view> signs) {
    (this->*part)();
    while (is_any(signs)) {
      const std::string_view sign = take();
      (this->*part)();
      emit(sign);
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
    if (skip("not")) {
      nested(&Parser::negation);
      emit("not");
    } else {
      comparison();
    }
  }

  void comparison() {
    const auto compares = [&] { return is_any({"==", "!=", "<", "<=", ">", ">="}); };
    if (!text_comparison()) {
      sum();
      if (!compares()) return;
      const std::string_view sign = take();
      sum();
      emit(sign);
    }
    if (compares()) fail("join two comparisons with and", at_);
  }

  /// Parses a comparison of a column with a string. Otherwise consumes nothing and returns false.
  bool text_comparison() {
    Parser ahead = *this;
    Term term;
    const auto side = [&] {
      if (ahead.is_text() && !term.text) {
        term.meaning = meaning_of(term.text.emplace(ahead.content()));
      } else if (ahead.is_column() && term.column.place.empty()) {
        term.column = {ahead.content(), place(ahead.at_)};
      } else {
        return false;
      }
      ahead.advance();
      return true;
    };
    if (!side() || !ahead.is_any({"==", "!="})) return false;
    const bool differs = ahead.take() == "!=";
    if (!side()) return false;
    *this = ahead;
    emit(std::move(term));
    if (differs) emit("not");
    return true;
  }

  void sign() {
    if (is_any({"-", "+"})) {
      const bool negates = take() == "-";
      nested(&Parser::sign);
      if (negates) emit("negate");
      return;
    }
    value();
    if (!skip("**")) return;
    nested(&Parser::sign);
    emit("**");
  }

  void value() {
    const std::size_t at = at_;
    if (skip("(")) {
      nested(&Parser::either);
      if (!skip(")")) unexpected("an operator or )");
    } else if (is_column()) {
      const std::string name = content();
      const bool is_quoted = take().starts_with('`');
      if (!is_quoted && skip("(")) {
        call(name, at);
      } else {
        emit(Term{{name, place(at)}});
      }
    } else if (is_number() || truth()) {
      const double number = parse_number(token()).value_or(kMissing);
      if (is_missing(number)) {
        fail(quote(token()) + " is not a finite number; put a column's name in `backticks`", at);
      }
      if (std::ranges::all_of(token(), is_numeral) && number > 0x1p53 - 1) {
        fail("a number this long is not exact; to match an id, put it in quotes", at);
      }
      emit({.constant = number}, truth().has_value());
      advance();
    } else if (is_text()) {
      fail(
          "a text can only be compared with a column, by == or !=; a column's name goes in "
          "`backticks`",
          at);
    } else {
      unexpected("a value");
    }
  }

  void call(const std::string& name, std::size_t at) {
    const Function* const function = find_function(expression_functions(), name);
    if (function == nullptr) {
      std::vector<std::string> names;
      for (const Function& known : expression_functions()) names.emplace_back(known.name);
      fail(unknown_name("function", name, names), at);
    }
    const bool folds = function->arguments == 2;  // min and max take any number.
    std::size_t given = 0;
    for (bool more = token() != ")"; more; more = skip(",")) {
      nested(&Parser::either);
      if (++given > 1 && folds) emit(*function);
    }
    if (!skip(")")) unexpected("an operator, a comma or )");
    if (folds ? given < 2 : given != function->arguments) {
      fail(fmt::format("{} takes {}{}, not {}", name, folds ? "at least " : "",
                       counted(function->arguments, "argument"), given),
           at);
    }
    if (!folds) emit(*function);
  }

  std::string_view text_;
  /// The last byte offset that `place` converted, and the number of characters before it.
  mutable std::pair<std::size_t, std::ptrdiff_t> counted_{};
  Expression* expression_;
  /// The byte range of the current token.
  std::size_t at_ = 0;
  std::size_t end_ = 0;
  std::size_t depth_ = 0;
  int nesting_ = 0;
};

Expression::Expression(std::string_view text) {
  constexpr std::size_t kLongest = 16'384;
  if (text.size() > kLongest) {
    throw UsageError(fmt::format("an expression may have at most {}, and this one has {}",
                                 counted(kLongest, "byte"), counted(text.size(), "byte")));
  }
  Parser{text, *this}.parse();
}

}  // namespace stillwell::detail
