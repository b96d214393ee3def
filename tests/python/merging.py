"""The laws of `merge`, and hard values to try them on."""

import numpy as np
from hypothesis import strategies as st

# From 1e-100 to 1e100, with ties, outliers and a large offset.
wide_values = st.one_of(
    st.integers(-2, 2).map(float),
    st.integers(-999, 999).map(lambda n: 1e9 + n / 1000),
    st.builds(
        lambda digits, power: digits / 1000 * 10.0**power,
        st.integers(-9999, 9999),
        st.sampled_from([-100, -99, -30, 0, 1, 17, 99]),
    ),
)


def splits(rows, most=12):
    """Four runs of rows, of which all but the last may be empty."""
    run = st.lists(rows, max_size=most)
    return st.tuples(run, run, run, st.lists(rows, min_size=1, max_size=most))


def joined(parts):
    return [row for part in parts for row in part]


def merges(make, parts):
    """Operators that have each taken all four parts, by different merges."""

    def run(part, operator=None):
        operator = make() if operator is None else operator
        if len(part):
            operator.update_many(np.array(part))
        return operator

    def merged(first, *rest):
        for other in rest:
            first.merge(other)
        return first

    a, b, c, d = parts
    return [
        merged(run(a), run(b), run(c), run(d)),
        merged(run(a), merged(run(b), merged(run(c), run(d)))),
        merged(merged(run(d), run(b)), merged(run(c), run(a))),
        run(d, merged(run(b, run(a)), run(c))),
    ]
