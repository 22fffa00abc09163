import pytest

from memdesk.llm.answers import read_answer

PROPERTIES = {"lessons": {"type": "array", "items": {"type": "object", "properties": {"body": {"type": "string"}}}}}
ONE = '{"body": "Use [a, ] or {b}"}'
WHOLE = f'{{"lessons": [{ONE}]}}'


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{WHOLE}\n```",
        f'<think>Maybe {{"lessons": []}}?</think>\n{WHOLE}',
        f"It has {{braces}} and [1].</think>[{ONE}]",
        f'First I thought of {{"lessons": []}}, but here it is:\n{WHOLE}\nSee [1] and {{more}}.',
        f"[{ONE}]",
        f"Here are the lessons:\n```\n[{ONE}]\n```\nNo others: [].",
        ONE,
        f'{{"lessons": {ONE}}}',
        f'{{"lessons": [{ONE},],}}',
        f'{{"answer": {WHOLE}}}',
        f'{{"memories": [{ONE}]}}',
        r'{"lessons": "[{\"body\": \"Use [a, ] or {b}\"}]"}',
    ],
)
def test_an_answer_is_found_in_any_usual_shape(text):
    assert read_answer(text, PROPERTIES) == {"lessons": [{"body": "Use [a, ] or {b}"}]}


@pytest.mark.parametrize("text", ["[]", "```json\n[]\n```", '{"lessons": null}', "<think>No.</think>\n[]"])
def test_nothing_found_is_an_answer(text):
    assert read_answer(text, PROPERTIES) == {"lessons": []}


@pytest.mark.parametrize(
    "given",
    [None, "", "See [1].", '{"lessons": 3}', f'{{"lessons": [{ONE}, {{"cues": [], "bo', f'[{ONE}, {{"bo', "[" * 5000],
    ids=lambda given: str(given)[:20],
)
def test_a_piece_of_an_answer_does_not_pass_for_the_whole(given):
    assert read_answer(given, PROPERTIES) is None


@pytest.mark.parametrize("text", ['["m-1"]', '{"ids": "m-1"}'])
def test_a_list_of_strings_may_be_bare_or_one_string(text):
    assert read_answer(text, {"ids": {"type": "array", "items": {"type": "string"}}}) == {"ids": ["m-1"]}
