from pipegen.data import cached_by_value, may_hold


def recording():
    calls = []

    @cached_by_value
    def describe(value):
        calls.append(value)
        return repr(value)

    return describe, calls


def test_equal_data_is_worked_on_once():
    describe, calls = recording()
    shared = ["a"]
    assert describe({"x": shared, "y": shared}) == describe({"x": ["a"], "y": ["a"]})
    assert len(calls) == 1


def test_types_and_order_count():
    describe, _ = recording()
    values = [[1], [True], [1.0], ["1"], (1,), {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    assert [describe(value) for value in values] == [repr(value) for value in values]


def test_a_subclass_reaches_the_function_as_it_is():
    class Marked(str):
        __slots__ = ()

    describe, calls = recording()
    describe(["a"])
    describe([Marked("a")])
    assert [type(value[0]) for value in calls] == [str, Marked]


def test_a_later_change_to_an_argument_does_not_reach_the_cache():
    same = cached_by_value(lambda value: value)
    given = ["a"]
    same(given)
    given.append("b")
    assert same(["a"]) == ["a"]


def test_may_hold_finds_text_in_keys_and_nested_values():
    assert may_hold("matrix", {"env": {"A": ["{{matrix}}"]}})
    assert may_hold("matrix", {"{{matrix}}": 1})
    assert not may_hold("matrix", {"env": {"A": ["mat", "rix"]}})
