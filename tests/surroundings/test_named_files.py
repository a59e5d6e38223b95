"""The files that a task names are described before the first action."""

import pytest
from support import asked

from freeact_reflexion import ModelInfo

TABLE = "region,turnover\nnorth,17\nsouth,23\n"


@pytest.mark.parametrize("small", [False, True])
async def test_every_model_sees_the_columns_with_no_lesson_and_no_memory(files, agent, small):
    (files / "my sales.csv").write_text(TABLE)
    (files / "other.csv").write_text("secretive\n1\n")
    worker = agent("```python\npass\n```", "Hello.", info=ModelInfo("m", small=small), memory=False)
    await worker.run("Sum my sales.csv, please.").response()
    request, _ = asked(worker.model)
    assert "turnover" in request
    assert "north" in request
    assert "secretive" not in request


async def test_a_file_is_described_again_only_once_it_has_changed(files, agent):
    (files / "sales.csv").write_text(TABLE)
    worker = agent("One.", "Two.", "Three.")
    for _ in range(2):
        await worker.run("Look at sales.csv.").response()
    assert asked(worker.model)[1].count("Note (the files)") == 1
    (files / "sales.csv").write_text("area,profit\neast,1\n")
    await worker.run("Look at sales.csv.").response()
    assert "profit" in worker.model.requests[2].messages[-1].text


async def test_a_hidden_file_is_not_read_and_under_approval_none_is(files, agent):
    for name in (".sales.csv", "sales.csv"):
        (files / name).write_text(TABLE)
    unasked, careful = agent("One."), agent("One.", approve=lambda proposal: True)
    await unasked.run("Look at .sales.csv").response()
    await careful.run("Look at sales.csv").response()
    assert "turnover" not in asked(unasked.model)[0]
    assert "turnover" not in asked(careful.model)[0]


async def test_the_findings_about_two_wide_files_arrive_whole(files, agent):
    header = ",".join(["region", *(f"turnover_of_product_{n}" for n in range(12))])
    rows = [
        [label, *[str(amount)] * 12] for label, amount in (("north", 17), ("south", 23), ("east", 5), ("TOTAL", 45))
    ]
    for name in ("may.csv", "june.csv"):
        (files / name).write_text("\n".join([header, *map(",".join, rows)]))
    worker = agent("Hello.")
    await worker.run("Compare may.csv and june.csv.").response()
    (request,) = asked(worker.model)
    assert "characters cut" not in request
    assert request.count("So as not to count twice, use df = df[~df['region'].isin(['TOTAL'])].") == 2
    assert request.count("'turnover_of_product_11'") == 2
