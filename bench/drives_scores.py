"""Prints how much of the error `gps` removes on simulated drives."""

import numpy as np

from drives import STYLES, error_cut, simulate


def main() -> None:
    cases, count = [(5, 0), (5, 2), (5, 5), (5, 10), (3.5, 0), (10, 0)], 20
    print(f"The cut in RMS error: the mean, and the worst, of {count} drives of 15 minutes.")
    print("The noise is along each axis, so 3.5 m is 5 m in all.\n")
    print("| Drive |" + "".join(f" {noise} m, `lag={lag}` |" for noise, lag in cases))
    print("|---" * (1 + len(cases)) + "|")
    for name, style in STYLES.items():
        cuts = [
            [error_cut(simulate(style, seed, noise=noise), lag) for seed in range(count)]
            for noise, lag in cases
        ]
        print(f"| {name} |" + "".join(f" {np.mean(cut):.0%}, {min(cut):.0%} |" for cut in cuts))


if __name__ == "__main__":
    main()
