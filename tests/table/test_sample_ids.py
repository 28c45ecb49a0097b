"""The sample's rows are matched to the test file's with certainty, or the run stops."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from swapstack.config.load import Options, load
from swapstack.errors import InputError
from swapstack.runs.prepare import read_inputs

ROW = np.arange(600)
SHUFFLED = np.random.default_rng(0).permutation(200)


def write(made, template, order=SHUFFLED, **columns):
    """Files without an id column. Returns the id that the template gives each test row."""
    made.rows = made.rows.drop(columns="id")
    made.write(**columns)
    rows = made.rows[400:].assign(row=np.arange(1, 201)).to_dict("records")
    ids = np.array([template.format(**row) for row in rows])
    pd.DataFrame({"Id": ids[order], "y": 0.5}).to_csv("input/sample_submission.csv", index=False)
    return ids


def matched(made, *settings):
    """The id that the submission gives each test row."""
    made.init(*settings)
    _, dataset, form = read_inputs(load(Options()))
    rows = np.arange(200.0)[:, None]
    submission = form.submission(dataset.test_ids, rows, dataset.task, None)
    return submission.sort_values("y")["Id"].tolist()


@pytest.mark.parametrize("template", ["{shop}_{item}_{day}", "{day}-{item}-{shop}"])
def test_ids_joined_from_columns_are_found_and_given_by_predict(made, template):
    days = pd.date_range("2012-01-13", periods=30).strftime("%Y-%m-%d")[ROW // 20]
    ids = write(made, template, shop=[f"{i % 4:03}" for i in ROW], item=ROW % 5 * 7, day=days)
    assert matched(made) == ids.tolist()
    assert made.init()["id"] == template
    data = made.load()
    assert data.reader.read(made.rows[400:403])[0].tolist() == ids[:3].tolist()
    assert {data.table.schema.origin(name) for name in data.table.schema.names} < {*made.rows}

    Path("input/competition.toml").write_text('target = "y"')
    assert read_inputs(load(Options()))[1].test_ids.tolist() == ids.tolist()


def test_a_joined_id_may_repeat_among_the_training_rows(made):
    ids = write(made, "{shop}_{item}", shop=ROW % 8, item=ROW % 25 + 30)
    assert matched(made) == ids.tolist()


def test_ids_that_could_be_joined_either_way_round_are_asked_about(made):
    shop, item = ROW % 200 // 20, ROW % 10
    ids = write(made, "{shop}_{item}_{half}", shop=shop, item=item, half=ROW % 20 // 10)
    with pytest.raises(InputError, match=r"may be \{shop\}_\{item\}_\{half\} or \{item\}_"):
        made.init()
    assert matched(made, 'id="{shop}_{item}_{half}"') == ids.tolist()


@pytest.mark.parametrize("template", ["{row}", "test_{row}"])
def test_ids_that_count_the_rows_are_matched_by_number(made, template):
    ids = write(made, template)
    assert matched(made) == ids.tolist()


def test_an_id_that_only_the_test_file_has_is_used(made):
    ids = write(made, "{row}")[::-1]
    made.write(test=lambda rows: rows.assign(Id=ids))
    assert matched(made) == ids.tolist()


def test_other_ids_stop_the_run(made):
    write(made, "{row}x{row}", order=np.arange(200))
    with pytest.raises(InputError, match="cannot be matched with certainty"):
        matched(made)


def test_an_empty_id_in_the_sample_is_named(made):
    write(made, "{shop}_{item}", shop=ROW % 8, item=ROW % 25 + 30)
    path = Path("input/sample_submission.csv")
    sample = pd.read_csv(path)
    sample.assign(Id=sample["Id"].mask(sample.index == 0)).to_csv(path, index=False)
    with pytest.raises(InputError, match="has no id in row 1"):
        matched(made)
