import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from graphssl.base.sorting import runs_of, sort_into_rows


def check_against_a_stable_sort(n, sizes):
    rng = np.random.default_rng(n)
    parts = [(*rng.integers(n, size=(2, size), dtype="i4"), rng.random(size)) for size in sizes]
    offsets, columns, values = sort_into_rows(n, parts, np.float32)
    rows, all_columns, all_values = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    assert_array_equal(offsets, np.searchsorted(rows[order], np.arange(n + 1)))
    assert_array_equal(columns, all_columns[order])
    assert_array_equal(values, all_values[order].astype("f4"))


@given(st.integers(1, 20_000), st.lists(st.integers(0, 300), min_size=1, max_size=5))
def test_entries_are_gathered_by_row_in_their_order(n, sizes):
    check_against_a_stable_sort(n, sizes)


@pytest.mark.parametrize("n", [4095, 4096, 4097, 8192, 3_000_000])
def test_rows_at_the_edges_of_bands_on_many_threads(n):
    check_against_a_stable_sort(n, [50_000, 0, 70_000])


def test_no_entries():
    assert sort_into_rows(3, [], np.float32).offsets.tolist() == [0, 0, 0, 0]


def test_runs_leave_out_codes_that_never_occur():
    order, sizes = runs_of(np.array([3, 0, 3, 0, 3]), 5)
    assert (order.tolist(), sizes.tolist()) == ([1, 3, 0, 2, 4], [2, 3])
