"""The search on the 669-column example, beside the reference's. The reference is stopped at three times our time."""

from benchmarks.common import report, timed
from benchmarks.unseen import TRIALS, files, our_search, reference
from helpers.data.simulate_subjects import simulate_subjects


def main() -> None:
    example = simulate_subjects()
    train = example.table.drop(columns="id")
    test = example.to_score.drop(columns="id").assign(outcome=example.truth["outcome"])[train.columns]
    ours = {"search s": timed(our_search, files(train, test, "outcome", "subject"))[1], "trials": TRIALS}
    report(
        "Search on the 669-column example",
        {"Ours": ours, "Reference recipe": reference(train, test, "outcome", 3 * ours["search s"])},
    )
