"""Strings and regular expressions. ONNX Runtime runs the latter on RE2."""

import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.utils import murmurhash3_32

import make_unicode_tables
from support.build import ints, one_node
from support.engines import run_ort, run_reference, with_package
from support.tables import call, check, check_refusal, microsoft, table


def strings(*items):
    return np.array(items, dtype=object)


ATOMS = [
    *"abK1é .^$",
    r"\w",
    r"\W",
    r"\d",
    r"\s",
    r"\b",
    r"\B",
    "[a-c]",
    "[^a\n]",
    r"\pL",
    r"\p{Lu}",
    r"\P{Greek}",
    "[[:upper:]]",
    r"\x{3c3}",
    r"\z",
    r"[\d_-]",
]
patterns = st.recursive(
    st.sampled_from(ATOMS),
    lambda inner: st.one_of(
        st.tuples(inner, inner).map("".join),
        st.tuples(inner, inner).map("|".join),
        st.tuples(
            st.sampled_from(["", "?:", "?i:", "?s:", "?m:"]),
            inner,
            st.sampled_from(["", "*", "+", "?", "*?", "{2}", "{0,2}", "{1,}"]),
        ).map(lambda parts: "({}{}){}".format(*parts)),
    ),
    max_leaves=6,
)
ALPHABET = list("aabkK1éÉ \nσς_")  # noqa: RUF001
TEXTS = strings("", *("".join(np.random.default_rng(i).choice(ALPHABET, 1 + i % 5)) for i in range(300)))
SENTENCES = strings("The café, on 5th St.", "", "a  bb;ccc-dddd", "日本語 テキスト")


@given(patterns)
def test_regular_expressions_match_what_re2_does(pattern):
    check(call("RegexFullMatch", TEXTS, pattern=pattern), run_ort)
    check(
        microsoft("Tokenizer", TEXTS[1:], tokenexp=f"a|(?:{pattern})[^1]", mark=0, mincharnum=1, pad_value="#"), run_ort
    )


@pytest.mark.parametrize("pattern", ["(a*)*b", "(a|aa)+b", "(.*a){30}b", "(a?){500}a{500}b"])
def test_patterns_that_make_backtracking_explode_end(pattern):
    check(call("RegexFullMatch", strings("a" * 20000), pattern=pattern), np.array([False]))


def test_case_changes_as_in_python_and_needs_no_locale(tmp_path):
    letters = [chr(code) for code in range(1, 0x1F000) if unicodedata.category(chr(code)) != "Cs"]
    for action, change in (("UPPER", str.upper), ("LOWER", str.lower)):
        single = [letter for letter in letters if len(change(letter)) == 1]
        case = call("StringNormalizer", strings(*single), case_change_action=action, locale="xx_XX.nowhere")
        check(case, strings(*map(change, single)))

    model, _ = one_node("StringNormalizer", strings("", ""), case_change_action="UPPER", stopwords=["ÉTÉ"])
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    program = "import loadstone; session = loadstone.InferenceSession('model.onnx'); "
    program += "print(ascii(session.run(None, {'x0': ['\\xe9t\\xe9', '\\xf1']})[0][0]))"
    settings = with_package(LC_ALL="xx_XX.nowhere")
    assert subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=settings, text=True
    ).strip() == ascii("Ñ")


@pytest.mark.full
def test_the_unicode_tables_are_what_their_script_makes():
    assert make_unicode_tables.TABLES.read_text(encoding="utf-8") == make_unicode_tables.source()


def tokenizer(texts=SENTENCES, mark=0, mincharnum=1, **attributes):
    return microsoft("Tokenizer", texts, mark=mark, mincharnum=mincharnum, pad_value="#", **attributes)


POOL = {"pool_strings": list("ab") + list("abbaaa"), "ngram_counts": [0, 2], "ngram_indexes": [4, 0, 1, 2, 3]}
GRAMS = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 2, "weights": [0.5, 1, 2, 3, 4]}
HASHED = ["", "a", "ab", "abc", "abcd", "héllo wörld"]


@table(
    ("case", "expected"),
    [
        (tokenizer(tokenexp=r"\b\w\w+\b"), run_ort),
        (tokenizer(tokenexp=r"[\p{Han}\p{Katakana}]+|a|a b", mark=1), run_ort),
        (tokenizer(tokenexp="[a-z]+", mincharnum=3), run_ort),
        (tokenizer(SENTENCES.reshape(2, 2), separators=[" ", "[;,-]"], mincharnum=2, mark=1), run_ort),
        (tokenizer(separators=[""]), run_ort),
        (tokenizer(strings("!"), tokenexp="a"), run_ort),
        (
            call("RegexFullMatch", strings("a{,2}", "]", "\\", "\0", "K"), pattern=r"a{,2}|[]]|\Q\\E|\0|(?i)\x{212A}"),
            run_ort,
        ),
        (call("StringSplit", strings(" a  b c ", "", "x"), maxsplit=1, outputs=2), run_ort),
        (call("StringSplit", strings("a--b--", "--", ""), delimiter="--", outputs=2), run_ort),
        (call("StringConcat", strings("a", "b")[:, None], strings("", "é")), run_reference),
        *(
            (call("TfIdfVectorizer", strings(*"abaxbbaa").reshape(2, 4), mode=mode, **POOL, **GRAMS), run_ort)
            for mode in ("TF", "IDF", "TFIDF")
        ),
        (
            microsoft("MurmurHash3", strings(*HASHED), seed=3),
            np.uint32([murmurhash3_32(text, 3, True) for text in HASHED]),
        ),
        (microsoft("MurmurHash3", ints(-1, 2**40), positive=0), run_ort),
        (microsoft("MurmurHash3", np.float32([1.5])), run_ort),
        (tokenizer(strings("a\nb c"), tokenexp="."), run_ort),
        (tokenizer(strings("", "!"), tokenexp="a", mark=1), run_ort),
    ],
)
def test_case(case, expected):
    check(case, expected)


@pytest.mark.parametrize(
    ("pattern", "phrase"),
    [
        ("(a", r"\) is missing"),
        ("a)", "closes no group"),
        ("[a", "] is missing"),
        ("a**", "nothing to repeat"),
        ("[z-a]", "out of order"),
        ("a{1001}", "above 1000"),
        (r"(a)\1", "no backreferences"),
        ("a(?=b)", "no lookahead"),
        (r"\p{Klingon}", "no Unicode category or script"),
        (r"\x{110000}", "no character's code"),
        ("a\\", "ends too early"),
        ("(" * 5000, "nested"),
        ("((a{1000}){1000}){1000}", "more than 100000 steps"),
        (r"\pL" * 30000, "ranges"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_patterns_are_refused_at_load(pattern, phrase):
    check_refusal(call("RegexFullMatch", strings("a"), pattern=pattern), phrase)


@table(
    ("case", "phrase"),
    [
        (tokenizer(), "either separators or tokenexp"),
        (call("StringNormalizer", SENTENCES.reshape(2, 2)), "must have the shape"),
        (
            call("TfIdfVectorizer", strings("a"), mode="TF", **(POOL | {"ngram_counts": [0, 3]}), **GRAMS),
            "ngram_counts",
        ),
        (call("TfIdfVectorizer", ints(1), mode="TF", **POOL, **GRAMS), "must be string"),
    ],
)
def test_refusal(case, phrase):
    check_refusal(case, phrase)
