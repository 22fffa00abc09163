import json
from pathlib import Path

import pytest

from memdesk.model.records import Changes, Record, Scope
from memdesk.search.gate import recall
from memdesk.search.query import Query
from tests.search.notes import NOTES, WEBHOOKS, ids, note

ASKING = "add a handler for stripe webhooks"
IDLE = ["thanks", "ok", "", "?!", "qwfp zxcv arst", "give me a recipe for pancakes", "今天天气怎么样", "yes please"]
SET = Path(__file__).parents[2] / "benchmarks/quality/recall_sets/fleet/memories.jsonl"
OTHERS = [Record(**json.loads(line)) for line in SET.read_text("utf-8").splitlines()]


def served(index, text, window="", **options):
    return ids(recall(index, Query(text, window), Scope(), limit=3, **options).served)


@pytest.mark.parametrize("others", [0, 4, 65])
def test_at_any_size_the_relevant_is_served_and_idle_talk_is_not(either, others):
    index = either([WEBHOOKS, *OTHERS[:others]])
    assert served(index, ASKING) == ["webhooks"]
    for text in IDLE:
        verdict = recall(index, Query(text), Scope(), limit=3)
        assert not verdict.served, text
        assert verdict.reason


def test_a_plain_match_is_served_however_many_say_the_same(either):
    index = either([*NOTES[1:], *(note(f"n{number}", WEBHOOKS.body, WEBHOOKS.title) for number in range(30))])
    assert 1 <= len(served(index, "stripe redelivers webhooks, should we dedupe on the event id")) <= 3


def test_the_window_counts_only_when_the_prompt_leans_on_it(either):
    index, window = either(NOTES), "we get double charges\nI can dedupe the Stripe webhooks. Shall I?"
    assert served(index, "yes do it", window) == ["webhooks"]
    assert served(index, "great, thanks", window) == []
    assert served(index, "now run the helm upgrade in staging", window) == ["helm"]


def test_the_message_in_a_long_failure_is_what_counts(either):
    noise = "".join(f"2025-01-01T10:00:{n % 60:02}Z step {n} module_{n}.js\n" for n in range(30_000))
    frames = "    at TCPConnectWrap.afterConnect (node:net:1555:16)\n" * 9
    text = f"npm run worker\n{noise}Error: connect ECONNREFUSED 127.0.0.1:6379\n{frames}"
    assert served(either(NOTES), text) == ["redis"]


def test_one_sentence_of_a_long_prompt_is_enough(either):
    story = [record.body for record in OTHERS[10:14]]
    text = " ".join([*story[:2], "Stripe redelivers webhooks, dedupe?", *story[2:]])
    assert served(either(NOTES), text) == ["webhooks"]


def test_noise_is_held_back_for_similar_prompts_only(either):
    index, noise = either(NOTES), {"webhooks": [ASKING]}
    verdict = recall(index, Query("add a new handler for Stripe webhooks"), Scope(), limit=3, noise=noise)
    assert (verdict.served, ids(verdict.missed)[0]) == ((), "webhooks")
    assert "noise" in verdict.reason
    assert served(index, "for how many days are events redelivered? we dedupe on event.id", noise=noise) == ["webhooks"]


def test_documents_add_one_pointer_at_most_and_come_last(either):
    index = either(NOTES)
    sections = [note(f"d{n}", f"Stripe webhooks reach handler {n}.", "Stripe webhook handlers") for n in range(3)]
    index.apply("docs:p", Changes(records=(*sections, *OTHERS[:20])))
    index.embed_pending(99)
    first, *rest = served(index, ASKING)
    assert (first, len(rest)) == ("webhooks", 1)
    assert not any(served(index, text) for text in IDLE)


def test_another_language_is_gated_by_its_words(either):
    index = either([note("zh", "部署前必须先运行数据库迁移"), note("de", "Die Rechnungen dürfen wir nicht löschen.")])
    assert served(index, "部署之前要运行数据库迁移吗") == ["zh"]
    assert served(index, "kannst du die Rechnungen löschen") == ["de"]
    assert served(index, "用中文写一首诗") == served(index, "wie wird das Wetter in der Stadt") == []


def test_a_remote_hit_passes_through_the_same_gate(either):
    index = either([])
    assert served(index, ASKING, extra=NOTES) == ["webhooks"]
    assert served(index, "give me a recipe for pancakes", extra=NOTES) == []
