import warnings

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

from helpers.findings import UserError
from helpers.models.boosters import FILE_SUFFIX, TreeClassifier
from helpers.models.parallel import each_pair, each_piece
from helpers.models.validation import fit


def test_fits_side_by_side_equal_fits_in_turn():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3_000, 6)))
    outcome = (table[0] + rng.normal(size=3_000) > 0).to_numpy(dtype=int)

    def margins(model, rows):
        return fit(model, table[:rows], outcome[:rows]).decision_function(table)

    models, sizes = [TreeClassifier(library, trees=20) for library in FILE_SUFFIX], [500, 3_000]
    in_turn = [[margins(model, rows) for rows in sizes] for model in models]
    np.testing.assert_array_equal(each_pair(margins, models, sizes), in_turn)


def test_an_error_comes_through_and_the_process_is_left_as_it_was():
    def refuse(model, fold):
        warnings.simplefilter("ignore")
        raise UserError("no")

    each_pair(max, [1], [1])
    before = threadpool_info(), list(warnings.filters)
    with pytest.raises(UserError, match="no"):
        each_pair(refuse, [1, 2], [1, 2])
    assert (threadpool_info(), warnings.filters) == before


def test_pieces_come_back_whole_and_in_order_and_little_is_read_ahead():
    made, found = [], []

    def batches():
        for start, size in enumerate([9, 8, 1, 7, 5]):
            made.append(start)
            yield pd.Series([start] * size), pd.DataFrame({"row": range(size)})

    for piece in each_piece(lambda batch, rows: rows.assign(batch=batch), batches()):
        found.append(piece)
        assert len(made) <= piece["batch"].max() + 3
    assert pd.concat(found)["row"].tolist() == [*range(9), *range(8), 0, *range(7), *range(5)]
    assert pd.concat(found)["batch"].is_monotonic_increasing
