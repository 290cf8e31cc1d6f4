import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from helpers.runs.output import write_table


def test_plain_scores_are_written_plainly(tmp_path):
    batch = pd.DataFrame({"=id": ["007", " =1+1", "-5"], "probability": [0.25, 1.0, None], "low": 0.0})
    write_table([batch[:2], batch[2:]], path := tmp_path / "scores.csv")
    assert path.read_text() == "'=id,probability,low\n007,0.25,0.0\n' =1+1,1,0.0\n-5,,0.0\n"


@given(st.lists(st.tuples(st.text('a ,"\r\né', max_size=5), st.floats(0, 1)), min_size=2, max_size=8))
def test_any_id_and_probability_read_back_exactly(tmp_path_factory, rows):
    scores = pd.DataFrame([(f"x{text}", value) for text, value in rows], columns=['the "id", typed', "probability"])
    write_table([scores[:1], scores[1:]], path := tmp_path_factory.mktemp("out") / "scores.csv")
    pd.testing.assert_frame_equal(pd.read_csv(path, converters={"probability": float}), scores, check_exact=True)


def test_a_later_batch_may_have_more_categories(tmp_path):
    batches = [pd.DataFrame({"id": pd.Categorical([f"c{n}" for n in range(size)])}) for size in (3, 300)]
    write_table(batches, path := tmp_path / "scores.parquet")
    assert pd.read_parquet(path)["id"].tolist() == pd.concat(batches)["id"].tolist()
