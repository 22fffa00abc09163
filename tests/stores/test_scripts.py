import pytest

from tests.support.any_store import STORES, user_of

NOTES = {
    "部署前必须先运行数据库迁移": ("迁移", "数据库"),
    "デプロイの前に必ず認証キーを更新する": ("認証", "デプロイ"),
    "배포하기 전에 반드시 캐시를 비워야 한다": ("캐시", "배포"),
}


@pytest.mark.parametrize("store", STORES)
def test_chinese_japanese_and_korean_are_found_in_every_store(store, request):
    with user_of(store, request) as user:
        for note in NOTES:
            user.run("remember", note)
        for note, words in NOTES.items():
            assert [user.json("search", word)[0]["body"] for word in words] == [note, note]
