"""Nothing public is lost, or added, by accident."""

import pytest

from tests.public_surface import list_surface, read_list


def test_the_product_has_exactly_what_is_listed():
    pytest.importorskip("mcp", reason="install the `test` extra")
    listed, found = read_list(), list_surface()
    assert sorted(listed - found) == [], "Programs may depend on these. Bring them back."
    assert sorted(found - listed) == [], "If these are meant to be public for good, run python -m tests.public_surface"
