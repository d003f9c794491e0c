import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clenvs.domains.parts.sql.recent import Recent
from clenvs.domains.parts.sql.replies import find_sql
from clenvs.domains.parts.sql.result import Result


@pytest.mark.parametrize(
    "reply",
    [
        " SELECT 1 ",
        "`SELECT 1`",
        "```SELECT 1```",
        "```sql SELECT 1```",
        "Let me look.\n```SQL\r\nSELECT 1\r\n```\nThat should do.",
        "~~~duckdb\nSELECT 1\n~~~",
        "```\nSELECT 1",
        "SQL: SELECT 1",
    ],
)
def test_sql_is_found_however_it_is_wrapped(reply):
    assert find_sql(reply) == "SELECT 1"


def test_what_opens_like_sql():
    assert find_sql("```SELECT\n1```") == "SELECT\n1"
    assert find_sql("-- why\n/* how */ (from t)")
    assert [find_sql(text) for text in ["", "hello", "selection", "ANSWER 3"]] == [None] * 4


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from(["```", "sql", "\n", "--", "/*", "*/", "select "])))
def test_any_text_is_searched_without_an_error(parts):
    reply = "".join(parts)
    assert (find_sql(reply) or "") in reply


def test_a_table_is_aligned_and_can_be_read_back():
    result = Result.capped(["name", "n"], [("Ann Lee", None), ("two\nlines", True)])
    assert result.text == (
        "name       | n\n-----------+-----\nAnn Lee    | NULL\ntwo\\nlines | true\n(2 rows)"
    )
    for each in [result, Result.capped(["x"], [[1]] * 99), Result.failed("no"), Result(("x",))]:
        assert Result.read(each.text) == each


@pytest.mark.parametrize("width", [1, 10, 1000])
def test_a_table_is_short_whatever_it_holds(width):
    result = Result.capped(["c" * 9999] * width, [["x" * 9999] * width] * 50)
    assert result.more
    assert len(result.text) < 10_000


def test_the_cache_drops_what_was_used_longest_ago():
    cache = Recent(3)
    cache.put("a", 1), cache.put("b", 2, weight=2), cache.get("a")
    assert cache.put("c", 3) == [2]
    assert [cache.get(key) for key in "abc"] == [1, None, 3]
