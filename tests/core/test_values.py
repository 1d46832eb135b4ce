import json
from datetime import UTC
from zoneinfo import ZoneInfo

import pendulum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tradewind import rules
from tradewind.internal.v1.dag_spec_pb2 import ParamSpec
from tradewind.params import validate_conf
from tradewind.sdk.xcom import make_xcom
from tradewind.sdk.xcom_codec import decode, encode

TEXT = st.text(max_size=5) | st.just("__type__")
HASHABLE = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    TEXT,
    st.dates(),
    st.datetimes(timezones=st.sampled_from([None, UTC])),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.uuids(),
)
VALUES = st.recursive(
    HASHABLE | st.sets(HASHABLE, max_size=3) | st.frozensets(HASHABLE, max_size=3),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.lists(inner, max_size=3).map(tuple),
        st.dictionaries(TEXT, inner, max_size=3),
    ),
    max_leaves=8,
)


@pytest.fixture(autouse=True, scope="module")
def _airflow_3():
    rules.choose_airflow_version(3)
    yield
    rules.choose_airflow_version(0)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(VALUES)
def test_an_xcom_comes_back_as_it_was_pushed(value):
    data, is_plain = encode(value)
    assert decode(data) == value
    assert type(decode(data)) is type(value)
    assert is_plain == (json.loads(data) == value)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(VALUES)
def test_one_odd_item_among_many_plain_ones_is_kept(item):
    value = [{"n": 1.5}] * 40 + [{"odd": item}]
    data, is_plain = encode(value)
    assert decode(data) == value
    assert is_plain == encode(item)[1]


@pytest.mark.parametrize("odd", [(1,), float("inf"), {1: 2}, 2**70, "\ud800", {"__type__": 1}])
def test_a_long_list_is_encoded_as_its_items_are(odd):
    assert decode(encode([*range(10_000), odd])[0])[-1] == decode(encode(odd)[0])


def test_dates_keep_their_class_and_zone():
    moment = pendulum.datetime(2024, 10, 27, 2, 30, tz="Europe/Oslo", fold=1)
    back = decode(encode(moment)[0])
    assert (type(back), back.timezone_name, back.offset) == (pendulum.DateTime, "Europe/Oslo", 3600)
    assert decode(encode(ZoneInfo("Asia/Tokyo"))[0]).key == "Asia/Tokyo"


def test_a_dataclass_comes_back(folder):
    folder.write("""
        from dataclasses import dataclass
        @dataclass
        class Crate:
            day: date
        with DAG("d"):
            task(task_id="t")(lambda crate: crate.day.month)(
                task(task_id="up")(lambda: Crate(date(2024, 5, 6)))()
            )
    """)
    folder.store("up", folder.run("up").result.xcoms[0].value)
    assert folder.run().value == 5


def test_other_objects_are_refused():
    with pytest.raises(TypeError, match="cannot hold a bytes"):
        encode({"data": b"raw"})


@pytest.mark.parametrize(
    ("schema", "conf", "message"),
    [
        ({"type": "integer"}, {"p": "1"}, "'p' is not valid"),
        ({"items": {"properties": {"n": {"minimum": 1}}}}, {"p": [{"n": 0}]}, r"'p\[0\].n'"),
        ({"format": "date"}, {"p": "tomorrow"}, "is not a 'date'"),
        ({"type": "whole"}, {"p": 1}, "bad schema"),
        ({"$ref": "urn:elsewhere"}, {"p": 1}, "cannot follow"),
        ({"$ref": "#"}, {"p": 1}, "refers to itself"),
        ({}, {}, "'p' has no default"),
    ],
)
def test_a_bad_conf_names_its_field(schema, conf, message):
    with pytest.raises(ValueError, match=message):
        validate_conf([ParamSpec(name="p", schema_json=json.dumps(schema))], conf)


def test_a_conf_may_leave_out_defaults_and_add_keys():
    param = ParamSpec(name="p", schema_json='{"type": "integer"}', default_json="1")
    assert validate_conf([param], {"extra": "x"}) is None


@pytest.mark.parametrize("key", ["k" * 513, "é" * 257, "a\0b"])
def test_a_key_that_cannot_be_stored_is_refused(key):
    assert make_xcom("é" * 256, 1).key == "é" * 256
    with pytest.raises(ValueError, match="at most 512 bytes"):
        make_xcom(key, 1)
