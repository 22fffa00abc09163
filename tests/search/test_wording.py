import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.search.query import probe
from memdesk.search.scoring import fitted, signs
from memdesk.search.synonyms import relatedness, relatives
from memdesk.text.words import terms


def related(prompt, *texts):
    return relatedness(relatives(prompt), [terms(text) for text in texts], {})


@pytest.mark.parametrize(
    ("prompt", "text"),
    [("about 40 megs", "at most 10 MB"), ("I got kicked out", "idle sessions"), ("it throttles us", "a rate limit")],
)
def test_words_and_phrases_find_their_relatives(prompt, text):
    near, far = related(prompt, text, "purple giraffes")
    assert near > far == 0


def test_a_word_is_not_its_own_relative_nor_a_phrase_without_its_small_words():
    assert related("sluggish", "sluggish") == related("sso", "rotate the log") == [0]


def test_a_group_that_every_rival_touches_tells_less():
    assert related("megs", "MB", "giraffes")[0] > related("megs", *["MB"] * 12)[0]


@given(st.text(max_size=80))
def test_any_text_has_finite_measures(text):
    assert 0 <= related(text, text, "")[0] < 10
    assert all(0 <= size < 20 for size in signs(text).values())


def test_a_cosmetic_edit_is_routine_and_work_on_the_same_subject_is_not(embedder):
    def routine(text):
        return fitted().routineness(embedder.name, probe(text, embedder))

    assert routine("the warranty badge is blurry, make it bigger") > 0 > routine("let buyers extend their warranty")
