from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from support.build import floats, ints, one_node, parse, ramp
from support.compare import assert_same
from support.engines import loadstone_session, run_loadstone, run_ort
from support.tables import call, check, check_refusal, table


def parts(spectrum):
    return np.stack([spectrum.real, spectrum.imag], axis=-1)


# Powers of two, mixed factors, small and large primes, and lengths over 10,000, which are split in two.
@pytest.mark.parametrize("length", [1, 2, 3, 20, 64, 122, 400, 67, 113, 2 * 509, 1024, 10_007, 2 * 5003, 16_000])
def test_dft(length):
    real = floats(2, length, 3, dtype=np.float64)
    signal = real + 1j * floats(2, length, 3, seed=1, dtype=np.float64)
    axis = np.int64(1)
    check(call("DFT", parts(signal), None, axis), parts(np.fft.fft(signal, axis=1)), 1e-11)
    check(call("DFT", parts(signal), np.int64(9), axis, inverse=1), parts(np.fft.ifft(signal, 9, axis=1)), 1e-11)
    half = parts(np.fft.rfft(real, axis=1))
    check(call("DFT", real[..., None], None, axis, onesided=1), half, 1e-11)
    check(call("DFT", half, np.int64(length), axis, onesided=1, inverse=1), real[..., None], 1e-11)


def test_one_session_transforms_every_length_on_several_threads():
    session = loadstone_session(parse("g (double[1, n, 1] x) => (y) { y = DFT(x) }"))

    def compare(length):
        signal = floats(1, length, dtype=np.float64)
        assert_same(session.run(None, {"x": signal[..., None]})[0], parts(np.fft.fft(signal)), 1e-11, 1e-11)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(compare, range(1, 600)))


@pytest.mark.parametrize("length", [20, 64, 113])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_sample_that_is_not_finite_reaches_every_frequency_of_its_own_signal(length, value):
    signals = floats(2, length, 1)
    signals[0, 3] = value
    (spectra,) = loadstone_session(parse("g (float[2, n, 1] x) => (y) { y = DFT(x) }")).run(None, {"x": signals})
    assert not np.isfinite(spectra[0]).all(axis=-1).any()
    assert np.isfinite(spectra[1]).all()


@pytest.mark.parametrize("shape", [(2, 100, 1), (2, 100)])
def test_stft(shape):
    check(call("STFT", floats(*shape), np.int64(5), floats(20), np.int64(20)), run_ort, 1e-4)


@pytest.mark.parametrize(
    ("op_type", "attributes", "distribution"),
    [
        ("RandomUniform", {"low": 2.0, "high": 5.0}, stats.uniform(2, 3)),
        ("RandomNormal", {"mean": 1.0, "scale": 3.0}, stats.norm(1, 3)),
    ],
)
def test_draws_have_their_distribution_and_a_seed_repeats_the_series(op_type, attributes, distribution):
    model, _ = one_node(op_type, shape=[20000], seed=7.0, **attributes)
    first, second = ([session.run(None, {})[0] for _ in range(3)] for session in map(loadstone_session, [model] * 2))
    assert_same(first, second)
    assert len({draws.tobytes() for draws in first}) == 3
    assert all(stats.kstest(draws, distribution.cdf).pvalue > 0.001 for draws in first)


def test_a_seed_draws_what_numpy_does():
    check(call("RandomNormal", shape=[5], seed=3.0, dtype=11), np.random.RandomState(3).standard_normal(5), 1e-14)


def test_draws_without_a_seed_are_neither_folded_nor_planned_nor_shared():
    model = parse(
        """g () => (float[9] a, float[9] b, float[n] c) {
        a = RandomNormalLike(zeros)  b = RandomNormalLike(zeros)
        size = RandomUniform<shape = [1], high = 1000.0>()  whole = Cast<to = 7>(size)  c = ConstantOfShape(whole) }""",
        zeros=ramp(9),
    )
    session = loadstone_session(model)
    runs = [session.run(None, {}) for _ in range(8)]
    assert len({draws.tobytes() for run in runs for draws in run[:2]}) == 16
    assert len({len(run[2]) for run in runs}) > 1


def test_bernoulli_and_multinomial_follow_their_probabilities():
    chances = np.float32([0, 0.1, 0.6, 0.3])
    (hits,) = run_loadstone(*one_node("Bernoulli", np.tile(chances, (20000, 1)), seed=1.0))
    assert_same(hits.mean(axis=0), chances, atol=0.015)
    logits = np.float32([[-np.inf, *np.log(chances[1:]) + 500]])
    (classes,) = run_loadstone(*one_node("Multinomial", logits, sample_size=20000, seed=1.0))
    assert_same(np.float32(np.bincount(classes[0]) / 20000), chances, atol=0.015)


@table(
    ("case", "phrase"),
    [
        (call("DFT", ramp(1, 4, 3)), "last axis must have size 1"),
        (call("DFT", ramp(1, 4, 1), np.int64(0)), "dft_length is 0"),
        (call("DFT", ramp(1, 4, 1), None, np.int64(-1)), "cannot be transformed"),
        (call("DFT", ramp(1, 4, 2), onesided=1), "one-sided"),
        (call("STFT", ramp(1, 4, 1), np.int64(0), ramp(2)), "frame_step is 0"),
        (call("STFT", ramp(1, 4, 1), np.int64(1), ramp(5)), "does not fit"),
        (call("HannWindow", np.int64(-1)), "negative"),
        (call("MelWeightMatrix", *ints(4, 16, 8000), np.float32(0), np.float32(9000)), "half the sample rate"),
        (call("RandomNormal", shape=[2], dtype=7), "dtype is int64"),
        (call("Multinomial", np.float32([[np.nan, 1]])), "NaN"),
        (call("Dropout", ramp(2), np.float32(1), np.bool_(True)), "the ratio is 1"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)


def test_stft_of_a_complex_signal_is_one_sided_by_default():
    check(call("STFT", floats(1, 16, 2), np.int64(4), floats(8)), run_ort, 1e-4)
