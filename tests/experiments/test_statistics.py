import numpy as np
import pytest
from scipy import stats

from experiments.reporting import summaries
from experiments.reporting.best_vocabulary import curves_of, fit_best_vocabulary
from experiments.reporting.comparisons import corrected, judged, unseen_comparisons
from experiments.reporting.equal_compute import equal_compute_curves
from experiments.reporting.findings import findings
from experiments.reporting.intervals import paired_interval
from tests.experiments.simulated_study import flops_of, grid, simulated

SIZES = [2**n for n in range(9, 15)]


@pytest.mark.parametrize(("n_groups", "unevenness"), [(3, 0), (30, 0), (30, 1.5)])
@pytest.mark.parametrize(("by_seed", "by_group"), [(1, 0), (0, 1), (1, 3), (0, 0)])
def test_intervals_cover_the_truth_95_times_in_100_or_more(n_groups, unevenness, by_seed, by_group):
    random, covered, covered_here = np.random.default_rng(0), [], []
    for _ in range(1000):
        n_bytes = np.ceil(random.lognormal(9, unevenness, n_groups))
        noise = random.normal(size=(3, n_groups)) * np.sqrt(n_bytes.mean() / n_bytes) / 4
        luck, works = by_seed * random.normal(size=(3, 1)), by_group * random.normal(size=n_groups)
        interval = paired_interval((2 + luck + works + noise) * n_bytes, n_bytes)
        covered.append(abs(interval.estimate - 2) < interval.margin)
        on_these_works = 2 + np.average(works, weights=n_bytes)
        covered_here.append(abs(interval.estimate - on_these_works) < interval.on_this_text.margin)
    assert 0.93 < np.mean(covered_here) < 0.975
    assert np.mean(covered) > 0.93  # 1,000 trials are good to 0.014
    if (by_seed == 0) != (by_group == 0) and not unevenness:  # where t is exact
        assert np.mean(covered) < 0.975


def test_seeds_alone_give_students_interval():
    interval = paired_interval(np.array([[10, 20], [20, 40], [30, 60]]), np.array([10, 20]))
    assert (interval.estimate, interval.margin) == pytest.approx((2, 4.3027 / 3**0.5), rel=1e-4)
    assert interval.p_value == pytest.approx(stats.ttest_1samp([1, 2, 3], 0).pvalue, rel=1e-5)
    assert not interval.is_resolved


@pytest.mark.parametrize("shape", [(1, 5), (5, 1)])
def test_one_seed_or_one_group_resolves_nothing(shape):
    interval = paired_interval(np.ones(shape), np.ones(shape[1]))
    assert (interval.estimate, interval.margin, interval.p_value) == (1, None, None)
    assert not interval.is_resolved
    assert interval.on_this_text.is_resolved == (shape == (5, 1))


def test_works_that_disagree_leave_only_this_text_resolved():
    bits = np.array([-30, -30, -30, 20, 0]) + np.array([[0], [0.1], [-0.1]])
    row = judged(paired_interval(bits, np.full(5, 100)), "a")
    assert row["seed_p"] < 0.001 and row["verdict"] == "unresolved"
    assert (row["share_lower"], row["share_higher"], row["n_groups"]) == (0.6, 0.2, 5)


def family_wise_errors(n_trials, n_unseen, n_seeds=3):
    """How often six equal sizes have a resolved difference from the best, by kind of p-value."""
    random, errors = np.random.default_rng(0), []
    for _ in range(n_trials):
        bits = random.normal(size=(6, n_seeds, 1)) + random.normal(size=(6, n_seeds, 8)) / 4
        best, *others = bits[np.argsort(bits.mean((1, 2)))]  # a seed's luck holds for both splits
        rows = [judged(paired_interval(each - best, np.ones(8)), "") for each in others]
        rows = corrected(rows, n_unseen)
        errors.append([min(row[p] for row in rows) < 0.05 for p in ("p", "holm_p", "seed_holm_p")])
    return np.mean(errors, 0)


def test_holms_correction_allows_for_the_choice_of_the_best_size(tmp_path):
    results = simulated(tmp_path, dict.fromkeys(grid(sizes=SIZES), 1), 0.01)
    uncorrected, *by_holm = family_wise_errors(250, unseen_comparisons(results))
    assert unseen_comparisons(results) == 15 - 5
    assert max(by_holm) < 0.05 and uncorrected > 0.2


def test_the_finding_calls_a_small_difference_unresolved(tmp_path):
    a, b, c = grid(arms="abc")
    results = simulated(tmp_path, {a: 1.1, b: 1.0, c: 1.0001}, 0.002)
    other = {"b": "c", "c": "b"}[results.best().arm]
    finding, counts = findings(results, results.names)
    assert finding.endswith(f": lower than a; unresolved against {other}.")
    assert "2 of 2 for this test text and 2 for other works, or 2 and 2 after" in counts
    rows = summaries.losses(results).rows
    assert [row["verdict"] for row in rows] == ["reference", "lower", "lower"]
    assert abs(rows[1]["difference"] + 0.1) < rows[1]["margin"] < 0.02


def test_the_fitted_best_vocabulary_and_its_interval(tmp_path):
    def fit(truth, seed=0):
        results = simulated(tmp_path, truth, 0.001, seed)
        return fit_best_vocabulary(results, *curves_of(results))

    truth = {s: 1 + 0.01 * np.log2(s.vocab_size / 3500) ** 2 for s in grid(sizes=SIZES)}
    fits = [fit(truth, seed) for seed in range(20)]
    assert sum(fit.low < 3500 < fit.high for fit in fits) >= 18
    assert all(2500 < fit.low < fit.best < fit.high < 5000 for fit in fits)
    assert fit({s: 2 - 0.1 * np.log2(s.vocab_size) for s in truth}) == (None, None, None)


def test_each_budget_and_cap_has_its_own_reference_and_best_size(tmp_path):
    best = {(2e6, 10**6): 1024, (8e6, 10**6): 1024, (2e6, None): 2048, (8e6, None): 8192}
    truth = {
        s: 3 - s.budget / 1e7 + 0.02 * np.log2(s.vocab_size / best[s.budget, s.train_bytes]) ** 2
        for s in grid("ab", SIZES, budgets=[8e6, 2e6], caps=[None, 10**6])
    }
    results = simulated(tmp_path, truth, 0.0005)
    for setting, reference in results.compared.items():
        size = (
            best[setting.budget, setting.train_bytes] if setting.arm == "a" else setting.vocab_size
        )
        assert reference == setting._replace(arm="a", vocab_size=size)
    rows = summaries.best_vocabularies(results, curves_of(results), "").rows
    assert [(r["budget"], r["train_bytes"], r["run"]) for r in rows[::2]] == [
        (*condition, size) for condition, size in best.items()
    ]
    capped, whole, *_ = findings(results, results.names)
    assert capped.endswith("(a, cap 1 MB) is 1,024 at 2 MB and 1,024 at 8 MB.")
    assert "is 2,048 at 2 MB and 8,192 at 8 MB" in whole and whole.endswith("shift is resolved.")
    assert float(whole.partition(" gain ")[2][:5]) == pytest.approx(0.16, abs=0.005)


def test_equal_compute_is_interpolated_and_never_extrapolated(tmp_path):
    def law(flops, size):
        return 9 - 0.15 * np.log2(flops) + 0.02 * np.log2(size / 3000) ** 2

    settings = grid(sizes=[*SIZES, 2**20], budgets=[2e6, 4e6, 16e6])  # the last size costs too much
    results = simulated(tmp_path, {s: law(flops_of(s), s.vocab_size) for s in settings}, 0.0002)
    curves = equal_compute_curves(results)
    assert [list(curve.points) for curve in curves] == [SIZES] * 3
    assert curves[2].flops > 4 * curves[0].flops
    for row in summaries.equal_flops(results, curves).rows:
        assert row["test_bpb"] == pytest.approx(law(row["flops"], row["vocab_size"]), abs=0.001)
    for curve in curves:
        assert all(0 <= w <= 1 for weights in curve.points.values() for w in weights.values())
        best, low, high = fit_best_vocabulary(results, curve)
        assert 2800 < low < best < high < 3200


def test_budgets_that_share_no_compute_give_no_answer(tmp_path):
    results = simulated(tmp_path, dict.fromkeys(grid(sizes=[300, 2**20], budgets=[2e6, 3e6]), 1))
    assert equal_compute_curves(results) == []


@pytest.mark.parametrize("labels", [["lat"], ["lat", "grc"]])
def test_languages_and_collections_get_tables_if_there_are_several(tmp_path, labels):
    a, b = grid("ab")
    tables = summaries.all_tables(simulated(tmp_path, {a: 2, b: 1.5}, labels=labels))
    for column in ("language", "collection"):
        rows = [row for row in tables[f"by_{column}"].rows if row["arm"] == "b"]
        assert [(row[column], row["share"], round(row["difference"], 9)) for row in rows] == [
            (label, 0.5, -0.5) for label in labels if labels[1:]
        ]


def test_the_rank_correlation_is_spearmans_with_ties():
    x, y = np.random.default_rng(0).integers(5, size=(2, 20)).tolist()
    assert summaries._spearman(x, y) == pytest.approx(stats.spearmanr(x, y).statistic)
