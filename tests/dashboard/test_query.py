"""The limit on the page's query."""


def test_a_query_may_have_2000_characters(host):
    page = host()
    assert [page.get("/?" + "x=".ljust(length, "a")).status for length in (2000, 2001)] == [200, 400]
