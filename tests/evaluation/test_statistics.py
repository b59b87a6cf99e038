import numpy as np
import pandas as pd
import pytest
from scipy import stats

from whybox import InputError
from whybox.evaluation.statistics import friedman, mean_interval, paired_t_test, pearson

A, B, C = np.random.default_rng(0).normal([[1], [0.2], [0]], size=(3, 20))


def test_interval_is_students_and_counts_undefined_scores():
    found = mean_interval([*A, np.nan, np.nan])
    assert found[1:3] == pytest.approx(tuple(stats.ttest_1samp(A, 0).confidence_interval()))
    assert (found.mean, found.rows, found.undefined) == (pytest.approx(A.mean()), 20, 2)
    assert np.isnan(mean_interval([np.nan]).mean)


def test_paired_tests_use_complete_pairs():
    a, b = [*A, np.nan], [*B, 1]
    assert paired_t_test(a, b) == pytest.approx(((A - B).mean(), stats.ttest_rel(A, B).pvalue, 20))
    assert pearson(a, b) == pytest.approx((*stats.pearsonr(A, B), 20))


def test_constant_scores():
    assert paired_t_test(A, A).p_value == 1
    assert paired_t_test([2, 3, 4], [1, 2, 3]).p_value == 0
    assert np.isnan(pearson(A, np.ones(20)).estimate)
    assert friedman(pd.DataFrame(np.ones((5, 3)))).p_value == 1


def test_friedman_and_nemenyi():
    found = friedman(pd.DataFrame({"c": C, "a": A + 1, "b": B}))
    assert (found.statistic, found.p_value) == pytest.approx(stats.friedmanchisquare(A + 1, B, C))
    assert found.ranks.index[0] == "a"
    # The tabulated q of three methods at 5% is 2.343.
    assert found.critical_difference == pytest.approx(2.343 * (3 * 4 / (6 * 20)) ** 0.5, abs=1e-3)
    apart = (found.ranks - found.ranks["a"]) > found.critical_difference
    assert apart.any()
    assert apart.equals(found.p_values["a"] < 0.05)


def test_two_methods_get_the_sign_test():
    assert friedman(pd.DataFrame({"a": [1] * 6, "b": [0] * 6})).p_value == pytest.approx(2 / 2**6)
    with pytest.raises(InputError, match="at least two"):
        friedman(pd.DataFrame({"a": A}))
