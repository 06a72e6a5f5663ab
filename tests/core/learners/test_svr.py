import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVR

from softgauge.core import RBF, Exponential, Linear, OnlineSVR, Polynomial, state
from softgauge.core.learners import svr_path

KERNELS = [RBF(gamma=0.05), RBF(gamma=2), Linear(), Polynomial(gamma=0.3), 0.5 * Linear() + RBF() * Exponential()]


def plant(kind, rng, rows=70, width=3):
    x = rng.normal(size=(rows, width))
    if kind == "duplicate":
        x = x[rng.integers(0, 6, rows)]
    elif kind == "frozen":
        x[rows // 4 :] = x[rows // 4]
    elif kind == "quantised":
        x = np.round(x)
    elif kind == "nearly equal":
        x = x[0] + 1e-7 * x
    y = np.sin(x[:, 0]) + 0.5 * x[:, -1] + 0.2 * rng.normal(size=rows)
    if kind == "constant target":
        y[:] = 0.05
    elif kind in ("quantised", "duplicate") and rng.random() < 0.5:
        y = np.round(y)
    return x, y


KINDS = ["plain", "duplicate", "frozen", "quantised", "nearly equal", "constant target"]


def kkt_violation(model, x, y):
    """From the definition, with nothing taken from the solver but θ and the bias."""
    x, y, theta = x[model.ids], y[model.ids], model.coefficients
    residual = model.kernel(x, x) @ theta + model.ridge * theta + model.bias - y
    rising = np.where(theta < model.C, residual + np.where(theta >= 0, 1, -1) * model.epsilon, 0)
    falling = np.where(theta > -model.C, residual + np.where(theta > 0, 1, -1) * model.epsilon, 0)
    return max(-rising.min(), falling.max(), abs(theta.sum()), np.abs(theta).max() - model.C)


def shuffle_through(model, x, y, rng):
    """Learn every row, unlearning others at random on the way; pause after each change."""
    for i in range(len(y)):
        model.learn_one(x[i], y[i])
        yield
        while len(model) > 1 and rng.random() < 0.3:
            model.unlearn(model.ids[rng.integers(len(model))])
            yield


@settings(max_examples=400)
@given(
    kind=st.sampled_from(KINDS),
    kernel=st.sampled_from(KERNELS),
    bound=st.sampled_from([0.001, 0.1, 10, 1000]),
    epsilon=st.sampled_from([0, 0.1, 0.5, 10]),
    ridge=st.sampled_from([0, 0, 0.1]),
    width=st.integers(1, 4),
    seed=st.integers(0, 10**6),
)
def test_kkt_holds_after_any_order_of_changes(kind, kernel, bound, epsilon, ridge, width, seed):
    rng = np.random.default_rng(seed)
    x, y = plant(kind, rng, width=width)
    model = OnlineSVR(kernel, bound, epsilon, budget=25, ridge=ridge)
    for _ in shuffle_through(model, x, y, rng):
        assert kkt_violation(model, x, y) < 1e-7
    assert model.batch_solves == 0


@settings(max_examples=150)
@given(
    kind=st.sampled_from(KINDS),
    kernel=st.sampled_from(KERNELS),
    bound=st.sampled_from([0.001, 0.1, 3]),
    seed=st.integers(0, 10**6),
)
def test_equals_scikit_learn(kind, kernel, bound, seed):
    rng = np.random.default_rng(seed)
    x, y = plant(kind, rng)
    model = OnlineSVR(kernel, bound, 0.1, budget=40)
    list(shuffle_through(model, x, y, rng))
    held = model.ids
    batch = SVR(kernel=kernel, C=bound, epsilon=0.1, tol=1e-9).fit(x[held], y[held])
    gap = model.predict(x) - batch.predict(x)
    if kind != "plain":  # Ties can leave the bias anywhere in a range.
        gap -= gap.mean()
    assert np.abs(gap).max() < 1e-4


def test_the_documented_call_is_a_sliding_window():
    x, y = plant("plain", np.random.default_rng(0), rows=900, width=8)
    model = OnlineSVR(kernel=RBF(gamma=0.05), C=10, epsilon=0.1, budget=200)
    for row, target in zip(x, y, strict=True):
        model.learn_one(row, target)
    batch = SVR(gamma=0.05, C=10, epsilon=0.1, tol=1e-9).fit(x[-200:], y[-200:])
    assert model.ids == list(range(700, 900))
    assert [model.predict_one(row) for row in x] == pytest.approx(batch.predict(x), abs=1e-4)
    assert model.support_vectors == len(batch.support_)


def test_everything_at_its_bound_with_an_empty_margin_set():
    x, y = 1 + 1e-6 * np.random.default_rng(0).normal(size=(40, 2)), np.tile([2.0, 9.0], 20)
    model = OnlineSVR(C=0.001)
    for row, target in zip(x, y, strict=True):
        model.learn_one(row, target)
    for id in range(10, 30):
        model.unlearn(id)
    assert np.abs(model.coefficients).tolist() == [0.001] * 20
    assert model.predict_one(x[0]) == pytest.approx(5.5, abs=1e-6)


def test_no_tube_and_no_bound_is_lssvm():
    x, y = plant("duplicate", np.random.default_rng(1))
    model = OnlineSVR(RBF(), math.inf, 0, ridge=0.05)
    for row, target in zip(x, y, strict=True):
        model.learn_one(row, target)
    system = np.pad(RBF()(x, x) + 0.05 * np.eye(len(y)), (0, 1), constant_values=1)
    system[-1, -1] = 0
    assert [*model.coefficients, model.bias] == pytest.approx(np.linalg.solve(system, [*y, 0]), abs=1e-8)


def test_unlearning_everything_starts_afresh():
    model = OnlineSVR()
    for id in [model.learn_one([i], i) for i in range(5)]:
        model.unlearn(id)
    assert model.predict_one([1.0]) == 0
    model.learn_one([1.0], 7)
    assert model.predict_one([3.0]) == pytest.approx(7)


@pytest.mark.parametrize("bound", [10, math.inf])
def test_a_huge_sample_leaves_no_round_off_behind(bound):
    x, y = plant("plain", np.random.default_rng(3))
    x[5], y[0] = 1e4, 1e13
    model = OnlineSVR(Linear() + RBF(), bound, ridge=0.01)
    for row, target in zip(x, y, strict=True):
        model.learn_one(row, target)
    model.unlearn(0)
    model.unlearn(5)
    assert kkt_violation(model, x, y) < 1e-7


def test_a_failed_check_falls_back_on_a_counted_batch_solve(monkeypatch):
    x, y = plant("plain", np.random.default_rng(2))
    model = OnlineSVR(C=3)
    for row, target in zip(x[:-1], y[:-1], strict=True):
        model.learn_one(row, target)
    monkeypatch.setattr(svr_path, "settle", lambda *arguments: False)
    model.learn_one(x[-1], y[-1])
    assert model.batch_solves == 1
    assert kkt_violation(model, x, y) < 1e-5


@given(kernel=st.sampled_from(KERNELS), cut=st.integers(0, 69))
@settings(max_examples=25)
def test_a_restored_model_goes_on_with_the_same_bits(kernel, cut):
    x, y = plant("plain", np.random.default_rng(cut))
    model, twin = (OnlineSVR(kernel, 5, 0.05, budget=30, ridge=0.01) for _ in range(2))
    for i in range(len(y)):
        if i == cut:
            twin = OnlineSVR.restore(state.decode(state.encode(twin.state())))
        model.learn_one(x[i], y[i])
        twin.learn_one(x[i], y[i])
    assert state.encode(twin.state()) == state.encode(model.state())


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        ([1, math.nan], 1, "x must be finite"),
        ([1, 2], math.inf, "y must be finite"),
        ([1, 2, 3], 1, "1-D array of 2 columns"),
        ([[1, 2]], 1, "1-D array"),
        ([1e60, 1], 1, "too large for this kernel"),
    ],
)
def test_a_bad_sample_is_refused_and_changes_nothing(x, y, cause):
    model = OnlineSVR(Linear())
    model.learn_one([0, 1], 2)
    before = state.encode(model.state())
    with pytest.raises(ValueError, match=cause):
        model.learn_one(x, y)
    assert state.encode(model.state()) == before


@pytest.mark.parametrize("setting", [{"C": 0}, {"C": math.inf}, {"epsilon": -1}, {"ridge": math.nan}, {"budget": 0}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=f"^{next(iter(setting))} must"):
        OnlineSVR(**setting)


def test_an_unknown_id_is_named():
    with pytest.raises(KeyError, match="id 3"):
        OnlineSVR().unlearn(3)
