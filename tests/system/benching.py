"""How every benchmark prints its results: as rows of a Markdown table."""

import statistics


def figure(values, unit, digits=2):
    if not values:
        return "not run"
    middle, least, most = (f"{value:.{digits}f}" for value in
                           (statistics.median(values), min(values), max(values)))
    return f"{middle} {unit} ({least} to {most})"


def row(work, measured, peer, target, met):
    """`target` is empty where there is none, and `met` is None where the peer did not run."""
    outcome = "" if target == "" else "no peer" if met is None else "met" if met else "MISSED"
    print(f"| {work} | {measured} | {peer} | {target} | {outcome} |", flush=True)
