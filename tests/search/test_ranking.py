from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.records import Changes, Scope
from memdesk.search.gate import recall
from memdesk.search.index import STORE
from memdesk.search.query import Query
from memdesk.search.ranking import nearest, rank
from tests.search.notes import NOTES, WEBHOOKS, ids, note

FILLER = "The office plants are watered on Mondays and the kitchen is cleaned on Fridays.\n\n"


def search(index, text, **options):
    return rank(index, Query(text), options.pop("scope", Scope()), 5, **options)


@pytest.mark.parametrize("text", ["recompute_balance", "recomputeBalance", "payment allocations", "totals.py"])
def test_identifiers_match_whole_and_in_parts(either, text):
    assert ids(search(either(NOTES), text))[0] == "money"


def test_a_hit_says_which_words_matched(either):
    best = search(either(NOTES), "Why the redelivered webhook?")[0]
    assert best.words == ("redelivered", "webhook")
    assert 0.5 < best.score <= 1


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("迁移", "zh"), ("数据库", "zh"), ("库", "zh"), ("本番", "ja"), ("リリース", "ja"), ("배포", "ko"),
        ("миграция", "ru"), ("cafe", "fr"), ("ＨＥＬＭ", "helm"),
    ],
)  # fmt: skip
def test_other_scripts_are_searchable(either, text, found):
    texts = {
        "zh": "部署前必须先运行数据库迁移",
        "ja": "金曜日は本番リリース禁止",
        "ko": "배포는 월요일에만 한다",
        "ru": "Миграция идёт первой",
        "fr": "Le café ferme tôt",
    }
    assert ids(search(either([*NOTES, *(note(*pair) for pair in texts.items())]), text))[0] == found


def test_every_stage_of_typing_a_word_finds_it(make_index):
    index = make_index(NOTES)
    for end in range(2, len("migrations") + 1):
        assert ids(search(index, "migrations"[:end], prefix=True)) == ["migrate"]
    assert search(index, "migr") == []


def test_any_text_is_a_safe_query(either):
    index = either(NOTES)
    pieces = st.sampled_from(
        ['"', "*", " NEAR(", " OR ", "a:b", "^", "-", "\0", "\ud800", "\n", "'s", "迁", "ß", "helm"]
    )

    @given(st.lists(pieces | st.text(max_size=5), max_size=12).map("".join))
    def check(text):
        query = Query(text, text)
        found = [*rank(index, query, Scope(), 3, prefix=True), *nearest(index, text, Scope(), 3)]
        found += recall(index, query, Scope(), limit=3, noise={"helm": [text]}).served
        assert all(0 <= hit.score <= 1 and 0 <= hit.similarity <= 1 for hit in found)
        assert index.cursor(STORE) == "1"

    check()


def test_an_apostrophe_inside_a_word_is_searchable(make_index):
    index = make_index([*NOTES, note("noon", "O’Reilly deploys at twelve o'clock.")])
    assert ids(search(index, "o'reilly")) == ids(search(index, "o’clock")) == ["noon"]


def test_a_long_note_is_found_by_its_end_and_does_not_win_by_length(either):
    everything = " ".join(sorted({word for one in NOTES for word in one.body.split()}))
    long = note("long", f"{everything}\n\n{FILLER * 40}The zebra crossing needs a permit.", "Handbook")
    index = either([*NOTES, long])
    assert ids(search(index, "zebra crossing permit"))[0] == "long"
    for one in NOTES:
        assert ids(search(index, one.body[:45]))[0] == one.id


def test_a_small_project_is_found_among_many_better_matches(make_index):
    others = [note(f"n{number}", "Stripe webhooks dedupe.", project="big") for number in range(1500)]
    index = make_index([note("mine", f"{FILLER}Stripe too.", project="small"), *others])
    assert ids(search(index, "stripe webhooks dedupe", scope=Scope(projects=frozenset({"small"})))) == ["mine"]


def test_the_rough_pass_keeps_the_closest_by_meaning(make_index, embedder):
    index = make_index([*NOTES, *(note(f"n{number}", FILLER) for number in range(900))], embedder)
    assert ids(search(index, "kubernetes chart rollout"))[0] == "helm"


def test_a_record_without_a_vector_yet_competes_by_its_words(make_index, embedder):
    index = make_index(NOTES[1:], embedder)
    index.apply(STORE, Changes(records=(WEBHOOKS,)))
    assert ids(search(index, "dedupe stripe webhooks"))[0] == "webhooks"
    assert ids(recall(index, Query("dedupe stripe webhooks"), Scope(), limit=3).served) == ["webhooks"]


def test_neighbours_follow_the_hit_within_the_scope(make_index):
    index = make_index(
        [
            replace(WEBHOOKS, links=("by-id", "hidden"), files=("pay/hooks.py",)),
            note("by-id", "One."),
            note("wiki", "See [[dedupe webhooks|that]].", "Two"),
            note("file", "Three.", files=("pay/hooks.py",)),
            note("hidden", "Four.", status="archived"),
            note("apart", "Five."),
        ]
    )
    found = ids(search(index, "stripe redelivers"))
    assert (found[0], set(found[1:3]), found[3:]) == ("webhooks", {"by-id", "wiki"}, ["file"])


def test_remote_hits_are_scored_alike_and_the_later_version_wins(either):
    index = either([*NOTES[1:3], replace(NOTES[3], version=2, status="archived")])
    edited = replace(NOTES[1], body="Helm is gone.", version=2)
    extra = [WEBHOOKS, edited, NOTES[2], NOTES[3], note("foreign", "Stripe webhooks.", status="archived")]
    assert ids(search(index, "stripe webhooks", extra=extra))[0] == "webhooks"
    found = [hit.record for hit in search(index, "stripe helm redis migration", extra=extra)]
    assert sorted(found, key=lambda record: record.id) == [edited, NOTES[2], WEBHOOKS]


def test_a_search_can_be_kept_to_one_source(make_index):
    index = make_index(NOTES)
    index.apply("docs:p", Changes(records=(note("doc", "Helm upgrades are described here."),)))
    assert [(hit.record.id, hit.source) for hit in search(index, "helm", sources=["docs:p"])] == [("doc", "docs:p")]
    assert ids(nearest(index, "Helm upgrades are described here.", Scope(), 5)) == ["helm"]


def test_likeness_tells_a_copy_from_a_rewording_from_a_stranger(either):
    index = either(NOTES)

    def likeness(text):
        return max((hit.similarity for hit in nearest(index, text, Scope(), 1)), default=0)

    assert likeness(f"{WEBHOOKS.title}\n{WEBHOOKS.body}") > 0.97
    assert 0.7 < likeness("Webhooks from Stripe are redelivered, so handlers dedupe them by event id.") < 0.97
    assert likeness(FILLER) < 0.4


def test_of_two_equal_matches_the_one_written_next_to_the_best_comes_first(make_index):
    between = [note(f"n{number}", FILLER) for number in range(12)]
    index = make_index(
        [WEBHOOKS, note("next", "Stripe has a sandbox."), *between, note("far", "Stripe has a sandbox.")]
    )
    assert ids(search(index, "stripe redelivers webhooks")) == ["webhooks", "next", "far"]
