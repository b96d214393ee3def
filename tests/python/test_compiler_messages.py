"""The usual mistakes in an operator or a handler each give one short compiler error."""

import subprocess

import pytest

from support import ROOT

OPERATOR = """
#include <stillwell/core.hpp>
namespace sw = stillwell;
struct Params {};
struct Sum : sw::OperatorBase<Sum, Params> {
  struct State { double sum = 0; STILLWELL_FIELDS(sum) };
  static const sw::Declaration<Params>& declaration();
  Sum() : OperatorBase({}) {}
  double update(State& state, double x) const { return state.sum += x; }
};
int main() { return sw::Stream{Sum{}}.update(1) > 0; }
"""
MAP = """
#include <stillwell/state/map.hpp>
namespace sw = stillwell;
struct State { double sum = 0; STILLWELL_FIELDS(sum) };
auto map = sw::stateful_map<State>([](State& state, sw::Row& row) { return state.sum += row[0]; });
"""


@pytest.mark.parametrize(
    ("source", "right", "wrong", "words"),
    [
        (OPERATOR, "STILLWELL_FIELDS(sum)", "", "must list its fields"),
        (OPERATOR, "double x) const", "double x)", "must be const"),
        (OPERATOR, "State& state", "State state", "its changes are lost"),
        (MAP, "STILLWELL_FIELDS(sum)", "", "must list its fields"),
        (MAP, "State& state", "State state", "its changes are lost"),
    ],
    ids=["fields", "const", "by value", "a map's fields", "a handler by value"],
)
def test_a_mistake_is_the_one_error(source, right, wrong, words):
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{ROOT}/include", "-x", "c++", "-"]
    done = subprocess.run(
        command, input=source.replace(right, wrong), capture_output=True, text=True
    )
    (error,) = (line for line in done.stderr.splitlines() if "error" in line)
    assert words in error
    assert len(done.stderr.splitlines()) < 20
