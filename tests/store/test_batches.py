from tradewind_services.engine.effects import Effects
from tradewind_services.store import batches


def test_a_delete_by_one_column_is_given_the_keys_themselves():
    ((statement, rows),) = batches.writes(Effects(executors={"one": None, "two": None}))
    assert statement.arrays(rows) == ['{"one","two"}']
