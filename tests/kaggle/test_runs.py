import json


def test_refresh_brings_the_scores_that_have_come_since(kaggle, swapstack, make_run):
    record = make_run() / "submissions.json"
    swapstack("submit", "--again", "--wait=0")
    assert json.loads(record.read_text())[0]["status"] == "PENDING"
    kaggle.verdict["privateScore"] = "0.28900"
    said = swapstack("runs", "--refresh").said
    assert "0.28100" in said and "0.28900" in said
    make_run(submission="id,target\n007,1\n8,1\n9,1\n")
    assert "0.28100" not in swapstack("runs").said  # the scores belong to one file
